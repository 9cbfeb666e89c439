#!/usr/bin/env python3
"""What stands in for ssh between the test hosts of hosts.py.

    hosts_agent.py HOST COMMAND...    runs a shell command on HOST, as a launcher asks of ssh
    hosts_agent.py --serve ADDRESS    is each host's server

As with ssh, the request crosses the hosts' links, and the command gets its own host's environment.
The reply is the command's output, and then its exit status in one byte.
"""

import json
import socket
import socketserver
import subprocess
import sys

PORT = 22
NO_CONNECTION = 255  # ssh's status


class Session(socketserver.StreamRequestHandler):
    def handle(self):
        status = subprocess.call(
            json.loads(self.rfile.readline()),
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=self.connection,
            stderr=self.connection,
            start_new_session=True,
        )
        self.wfile.write(bytes([status if status >= 0 else NO_CONNECTION]))


class Server(socketserver.ThreadingTCPServer):
    def handle_error(self, request, client_address):
        """A launcher may leave without waiting for the status."""


def serve(address):
    with Server((address, PORT), Session) as server:
        print("ready", flush=True)
        server.serve_forever()


def run_on(host, command):
    with socket.create_connection((host, PORT)) as connection:
        connection.sendall(json.dumps(command).encode() + b"\n")
        last_byte = b""
        while piece := connection.recv(2**16):
            sys.stdout.buffer.write(last_byte + piece[:-1])
            sys.stdout.buffer.flush()
            last_byte = piece[-1:]
    return last_byte[0] if last_byte else NO_CONNECTION


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(sys.argv[2])
    try:
        sys.exit(run_on(sys.argv[1], " ".join(sys.argv[2:])))
    except OSError as error:
        print(f"cannot reach {sys.argv[1]}: {error}", file=sys.stderr)
        sys.exit(NO_CONNECTION)
