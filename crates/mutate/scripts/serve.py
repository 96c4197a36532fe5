# Serves a Unix socket, and prints a line for each connection and each message.
import os
import socket
import sys

path, kind = sys.argv[1], getattr(socket, sys.argv[2])
os.chdir(os.path.dirname(path))  # sun_path holds only 108 bytes
server = socket.socket(socket.AF_UNIX, kind)
server.bind(os.path.basename(path))
if kind != socket.SOCK_DGRAM:
    server.listen()
print("ready", file=sys.stderr, flush=True)
while True:
    if kind == socket.SOCK_DGRAM:
        print("the server received", server.recv(64), flush=True)
    else:
        client, _ = server.accept()
        print("the server accepted a connection", flush=True)
        print("the server received", client.recv(64), flush=True)
