# Prints a line when a FIFO is opened. IN_OPEN is no use: before Linux 6.10, O_PATH raises it too.
import ctypes
import os
import sys
import threading

IN_CLOSE_WRITE = 8
path, libc = os.fsencode(sys.argv[1]), ctypes.CDLL(None)
events = libc.inotify_init()
assert libc.inotify_add_watch(events, path, IN_CLOSE_WRITE) >= 0
def await_reader():
    os.open(path, os.O_WRONLY)
    print("the FIFO was opened for reading", flush=True)
threading.Thread(target=await_reader).start()
print("ready", file=sys.stderr, flush=True)
while os.read(events, 4096):
    print("the FIFO was opened for writing", flush=True)
