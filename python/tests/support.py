"""A test case whose program is `stand_in.py`."""

import asyncio
import json
import os
import shlex
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

VERDICTS = {0: "pass", 1: "fail", 3: "inconclusive"}
STATUSES = {0: "denied", 1: "accessed", 3: "unknown"}


def report(status, *when, check="network.http", **rule):
    """A rule that prints a report with one check, and fields of a later version."""
    evidence = {"status": STATUSES[status], "detail": "the detail", "later": 1}
    row = {"id": check, "status": STATUSES[status], "verdict": VERDICTS[status]}
    data = {"verdict": VERDICTS[status], "policy": "eval", "notes": [], "later": {}}
    data["results"] = [{**row, "evidence": [evidence], "later": []}]
    return {"when": when, "stdout": json.dumps(data), "status": status, **rule}


def error(status, text, *when):
    return {"when": when, "stderr": f"error: {text}\n", "status": status}


def identity(*when, digest="sha256:1", configuration="sha256:2"):
    data = {"image_digest": digest, "configuration": configuration, "later": 1}
    return {"when": ["identify", *when], "stdout": json.dumps(data)}


class Case(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.program = self.directory / "sandaudit"
        line = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("stand_in.py"))])
        self.program.write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        self.program.chmod(0o700)
        # Longer than a socket's path may be.
        self.temporary = self.directory / ("t" * 120)
        self.temporary.mkdir()
        for patch in [
            mock.patch("sandaudit._program.program", lambda: self.program),
            mock.patch.dict(os.environ, STAND_IN=str(self.directory / "rules")),
            mock.patch("tempfile.tempdir", str(self.temporary)),
        ]:
            patch.start()
            self.addCleanup(patch.stop)

    def given(self, *rules):
        (self.directory / "rules").write_text(json.dumps(rules))

    def events(self):
        file = self.directory / "events"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def audits(self):
        return [event for event in self.events() if event[0] == "audit"]

    async def until(self, condition):
        async def poll():
            while not condition():
                await asyncio.sleep(0.01)

        await asyncio.wait_for(poll(), 60)
