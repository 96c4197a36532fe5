import asyncio
import pickle
import signal
from pathlib import Path

import sandaudit
from support import Case, error, identity, report


class Api(Case):
    def test_options_become_flags_and_arguments_follow_the_dashes(self):
        self.given(report(0))
        options = {"policy": Path("-p.toml"), "answers": ["a", Path("b")], "flags": ["--lifecycle"]}
        passed = sandaudit.audit("docker", "--read-only", "image", timeout=9, **options)
        line = "audit docker --format=json --timeout=9 --policy=-p.toml --answer=a --answer=b"
        self.assertEqual(self.events(), [f"{line} --lifecycle -- --read-only image".split()])
        self.assertIs(passed.results["network.http"].status, sandaudit.Status.DENIED)
        self.assertEqual(passed.data["later"], {})

    async def test_each_exit_status_has_its_exception(self):
        for rule, exception, text in [
            (report(1), sandaudit.Violation, "network.http is accessed: the detail"),
            (report(3), sandaudit.Inconclusive, "network.http is unknown"),
            (error(2, "no such policy"), sandaudit.UsageError, "^no such policy$"),
            (error(4, "no such image"), sandaudit.CouldNotRun, "^no such image$"),
        ]:
            self.given(rule)
            with self.assertRaisesRegex(exception, text) as raised:
                sandaudit.audit("docker")
            self.assertEqual(raised.exception.exit_status, rule["status"])
            self.assertEqual(
                str(pickle.loads(pickle.dumps(raised.exception))), str(raised.exception)
            )
            with self.assertRaisesRegex(exception, text):
                await sandaudit.audit_async("docker")

    def test_unchecked_a_failing_report_is_returned(self):
        self.given(report(1))
        failed = sandaudit.audit("docker", check=False)
        self.assertFalse(failed.passed)
        self.assertEqual([it.id for it in failed.having(sandaudit.Verdict.FAIL)], ["network.http"])

    def test_nothing_but_a_whole_report_is_a_pass(self):
        for rule in [
            {"when": []},
            {"when": [], "stdout": "{}"},
            {"when": [], "stdout": "[]"},
            {"when": [], "stdout": report(0)["stdout"][:-1]},
            {**report(0), "status": 4},
            {**report(0), "status": 101},
            report(0, signal=signal.SIGKILL),
        ]:
            self.given(rule)
            with self.assertRaises(sandaudit.CouldNotRun, msg=rule):
                sandaudit.audit("docker", check=False)
        self.program.unlink()
        with self.assertRaisesRegex(sandaudit.CouldNotRun, "could not start"):
            sandaudit.audit("docker")

    def test_a_wrong_option_is_named_and_starts_nothing(self):
        for options in [{"answers": "one"}, {"polcy": "eval"}, {"policy": None}, {"only": [1]}]:
            with self.assertRaisesRegex(sandaudit.UsageError, next(iter(options))):
                sandaudit.audit("docker", **options)
        with self.assertRaises(sandaudit.UsageError):
            sandaudit.audit("docker", "a\0b")
        self.assertEqual(self.events(), [])

    async def test_a_batch_refuses_an_entry_that_its_list_would_lose(self):
        for entry in ["", " ", "# one", "one\ntwo"]:
            with self.assertRaisesRegex(sandaudit.UsageError, "cannot be an entry"):
                await sandaudit.batch_async("docker", "{}", each=["image", entry])

    def test_identify(self):
        self.given(identity())
        found = sandaudit.identify("container", "web")
        self.assertEqual(found, sandaudit.Identity(None, "sha256:1", "sha256:2", None))

    async def test_cancelling_waits_for_the_clean_up_however_often_it_is_repeated(self):
        self.given(report(0, sleep=60))
        audit = asyncio.create_task(sandaudit.audit_async("docker"))
        await self.until(self.events)
        while audit.cancel():
            await asyncio.sleep(0.01)
        self.assertTrue(audit.cancelled())
        self.assertEqual(self.events()[1:], ["cleaned up"])
