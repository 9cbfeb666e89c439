"""A long-lived process that times fits with whichever partree its PYTHONPATH has.

It reads pickles: a dict is the next fit's arguments, and None runs that fit. It imports nothing
from this package, which may need a later partree than the one that is timed.
"""

import json
import pickle
import sys
import time
import warnings

import partree


def serve():
    warnings.simplefilter("ignore", partree.PartreeWarning)
    print(json.dumps(partree.__file__), flush=True)
    arguments = {}
    while sys.stdin.buffer.peek(1):
        if request := pickle.load(sys.stdin.buffer):
            arguments = request
            print("null", flush=True)
            continue
        started = time.perf_counter()
        model = partree.train(**arguments)
        print(json.dumps([time.perf_counter() - started, model.hash]), flush=True)


if __name__ == "__main__":
    serve()
