"""Stands in for the program. It runs no probe, and acts on the file that STAND_IN names.

That holds a list of rules. The first whose `when` words are all among the arguments applies.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

rules = Path(os.environ["STAND_IN"])
arguments = sys.argv[1:]


def note(event):
    with rules.with_name("events").open("a") as events:
        print(json.dumps(event), file=events)


def call(script):
    command = arguments[arguments.index("--") + 1 :]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    note([done.returncode, done.stdout, done.stderr])


def clean_up(*_):
    time.sleep(0.1)
    if "runner" in arguments:
        call("remove")
    note("cleaned up")
    os._exit(4)


signal.signal(signal.SIGTERM, clean_up)
note(arguments)
rule = next(it for it in json.loads(rules.read_text()) if set(it["when"]) <= set(arguments))
for script in rule.get("calls", []):
    call(script)
time.sleep(rule.get("sleep", 0))
if "signal" in rule:
    os.kill(os.getpid(), rule["signal"])
sys.stdout.write(rule.get("stdout", ""))
sys.stderr.write(rule.get("stderr", ""))
sys.exit(rule.get("status", 0))
