"""The communicator through which every message passes, and the code that starts ranks.

Start at `communicator.py`. It hands each call to a transport (`transport.py`), which moves the
bytes and books them in a meter (`meter.py`). `world.py` chooses the transport. No other package
imports mpi4py.
"""
