"""ROUNDS COMMAND...: runs the commands in turn, and prints their times as JSON."""

import json
import os
import sys
import tempfile
import time

rounds, commands = int(sys.argv[1]), [line.split() for line in sys.argv[2:]]
timings = [{"seconds": [], "peak_kib": 0} for _ in commands]
for turn in range(0 if rounds > 1 else 1, rounds + 1):
    for number, (words, timing) in enumerate(zip(commands, timings)):
        output = (os.POSIX_SPAWN_OPEN, 1, f"/tmp/output-{number}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        variables = dict(os.environ)
        if words[0] == "first":
            words, variables["XDG_STATE_HOME"] = words[1:], tempfile.mkdtemp()
        start = time.monotonic()
        _, status, usage = os.wait4(os.posix_spawnp(words[0], words, variables, file_actions=[output]), 0)
        seconds = time.monotonic() - start
        # An audit with a violation gives 1, as does `find` past a closed folder. Its report says why it gave 3.
        if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
            sys.exit(f"{words} failed")
        if turn:
            timing["seconds"].append(seconds)
            timing["peak_kib"] = max(timing["peak_kib"], usage.ru_maxrss)
for number, timing in enumerate(timings):
    with open(f"/tmp/output-{number}") as output:
        timing["output"] = output.read()
json.dump(timings, sys.stdout)
