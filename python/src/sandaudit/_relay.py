"""The command that `sandaudit audit runner` runs: it hands its input to `_bridge`, and prints the reply.

It is run by its path, and imports nothing of the package.
"""

import json
import os
import socket
import sys

SOCKET = "socket"


def main(directory: str) -> int:
    # A socket's path may have only 107 bytes.
    os.chdir(directory)
    with socket.socket(socket.AF_UNIX) as bridge, bridge.makefile("rb") as replies:
        bridge.connect(SOCKET)
        bridge.sendall(json.dumps(sys.stdin.read()).encode() + b"\n")
        reply = json.loads(replies.readline())
    sys.stdout.buffer.write(reply["stdout"].encode(errors="replace"))
    sys.stderr.buffer.write(reply["stderr"].encode(errors="replace"))
    return int(reply["status"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
