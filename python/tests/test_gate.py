import asyncio
import stat

from sandaudit import CouldNotRun, Inconclusive, UsageError, Violation
from sandaudit._bridge import Output
from sandaudit._gate import Gate, sample_options
from sandaudit._sandbox import Container, Sandbox
from support import Case, error, identity, report


async def echo(script):
    return Output(7, script.upper(), "é")


def box(container=None, description="same", run=echo, name="main", **entry):
    return Sandbox(name, run, container and Container(container, **entry), None, description)


def gate(once=False, neighbours=False, patience=60, **options):
    return Gate(options, once=once, neighbours=neighbours, patience=patience)


class GateCase(Case):
    def setUp(self):
        super().setUp()
        self.log = []

    async def admit(self, gate, *sandboxes, sample="one", **own):
        await gate.admit(sample, sandboxes, own, self.log.append)

    async def together(self, gate, *sandboxes):
        """Admits a sample for each sandbox, and returns the type of what each raised."""
        samples = [self.admit(gate, it, sample=str(n)) for n, it in enumerate(sandboxes)]
        return [it and type(it) for it in await asyncio.gather(*samples, return_exceptions=True)]


class Bridge(GateCase):
    async def test_a_large_script_goes_in_and_its_output_comes_back(self):
        async def run(script):
            [directory] = self.temporary.iterdir()
            self.assertEqual(stat.S_IMODE(directory.stat().st_mode), 0o700)
            return await echo(script)

        self.given(report(0, calls=["a\n" * 2_000_000]))
        await self.admit(gate(), box(run=run))
        self.assertTrue(self.events()[1] == [7, "A\n" * 2_000_000, "é"])
        self.assertEqual(list(self.temporary.iterdir()), [])

    async def test_a_providers_exception_is_a_failed_call(self):
        async def run(script):
            raise TimeoutError("too slow")

        self.given({**error(4, "deaf"), "calls": ["x"]})
        with self.assertRaises(CouldNotRun):
            await self.admit(gate(), box(run=run))
        self.assertEqual(self.events()[1], [1, "", "TimeoutError: too slow\n"])
        self.assertEqual(self.log, [{"sandbox": "main", "verdict": "error", "error": "deaf"}])

    async def test_a_cancelled_audit_removes_its_files_after_the_call_under_way(self):
        order = []

        async def run(script):
            order.append(f"{script} starts")
            await asyncio.sleep(1 if script == "store" else 0)
            order.append(f"{script} ends")
            return Output(0, "")

        self.given(report(0, calls=["store"], sleep=60))
        admitting = asyncio.create_task(self.admit(gate(), box("c", run=run)))
        await self.until(lambda: order)
        admitting.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await admitting
        self.assertEqual(order, ["store starts", "store ends", "remove starts", "remove ends"])
        self.assertEqual((len(self.audits()), list(self.temporary.iterdir())), (1, []))


class Methods(GateCase):
    async def test_each_way_in_is_tried_in_turn_as_the_agents_user(self):
        self.given(report(0, "--copy"), error(4, "noexec"))
        await self.admit(gate(), box("c", user="agent", workdir="/app"))
        runner, container, copy = self.audits()
        self.assertLessEqual({"runner", "--container=c", "--policy=eval"}, set(runner))
        self.assertEqual(container[-3:], ["c", "--user=agent", "--workdir=/app"])
        self.assertEqual(copy, [*container, "--copy"])
        self.assertEqual(self.log[0]["method"], "copy")
        self.assertEqual(self.log[0]["obstacles"], {"exec+engine": "noexec", "container": "noexec"})

    async def test_a_copy_does_not_stand_for_a_sandbox_with_files_of_its_own(self):
        self.given(report(0, "--copy"), error(4, "noexec"))
        with self.assertRaisesRegex(CouldNotRun, "lack this sample's files"):
            await self.admit(gate(), box("c", may_copy=False))

    async def test_a_report_or_a_usage_error_is_final(self):
        for rule, exception in [
            (report(1, "runner"), Violation),
            (report(3, "runner"), Inconclusive),
            (error(2, "bad", "runner"), UsageError),
        ]:
            self.given(rule, report(0))
            with self.assertRaises(exception):
                await self.admit(gate(), box("c"))

    async def test_every_sandbox_must_pass_and_there_must_be_one(self):
        self.given(report(1, "--container=b"), report(0))
        with self.assertRaisesRegex(Violation, "`tools`"):
            await self.admit(gate(), box("a"), box("b", name="tools"))
        self.assertEqual([entry["verdict"] for entry in self.log], ["pass", "fail"])
        with self.assertRaisesRegex(CouldNotRun, "no sandbox"):
            await self.admit(gate())

    async def test_a_samples_lists_add_to_the_runs_and_it_can_set_nothing_else(self):
        self.given(report(0))
        own = sample_options({"sandaudit": {"graders": ["/b"]}})
        await self.admit(gate(graders=["/a"]), box(), **own)
        self.assertLessEqual({"--grader=/a", "--grader=/b"}, set(self.audits()[0]))
        for table in [{"policy": "offline"}, {"graders": "/b"}, "graders"]:
            with self.assertRaises(UsageError):
                sample_options({"sandaudit": table})


class Once(GateCase):
    async def test_like_samples_wait_for_one_audit(self):
        self.given(identity(), report(0, sleep=0.2))
        self.assertEqual(await self.together(gate(once=True), *map(box, "abc")), [None] * 3)
        self.assertEqual(len(self.audits()), 1)
        self.assertEqual([bool(entry["report"]) for entry in self.log], [True, False, False])

    async def test_another_value_argument_or_mount_is_another_sandbox(self):
        def showing(name, hint="a", argument="a", source="/a"):
            async def run(script):
                parts = [
                    f"export HINT='{hint}'\nexport HOSTNAME='{name}'",
                    argument,
                    f"1 0 8:1 {source} /data ro\n2 0 8:1 /{name}/hosts /etc/hosts ro",
                ]
                return Output(0, "\nSANDAUDIT-NEXT\n".join(parts))

            return box(name, run=run)

        self.given(identity(), report(0))
        others = [showing("c", hint="b"), showing("d", argument="b"), showing("e", source="/b")]
        await self.together(gate(once=True), showing("a"), showing("b"), *others)
        self.assertEqual(len(self.audits()), 4)

    async def test_by_default_each_is_audited(self):
        self.given(identity(), report(0))
        await self.together(gate(), box("a"), box("b"))
        self.assertEqual(len(self.audits()), 2)

    async def test_only_a_pass_is_kept(self):
        shared = gate(once=True)
        for rule, raised in [
            (report(1), Violation),
            (report(3), Inconclusive),
            (error(4, "gone"), CouldNotRun),
        ]:
            self.given(rule)
            self.assertEqual(await self.together(shared, box(), box()), [raised] * 2)

    async def test_any_difference_gets_an_audit_of_its_own(self):
        policy, answer = self.directory / "policy.toml", self.directory / "answer"
        shared = gate(once=True, policy=policy)
        self.given(
            identity("image", digest="sha256:3"),
            identity("configuration", configuration="sha256:4"),
            identity("unnamed", digest=None),
            error(4, "no engine", "identify", "unknown"),
            identity(),
            report(0),
        )

        async def assert_audited(sandbox, **own):
            before = len(self.audits())
            await self.admit(shared, sandbox, **own)
            self.assertEqual(len(self.audits()), before + 1, (sandbox, own))

        for sandbox in [
            *map(box, ["c", "image", "configuration", "unnamed", "unnamed", "unknown", "unknown"]),
            box("c", user="root"),
            box("c", workdir="/"),
            box("c", environment={"KEY": "1"}),
            box("c", description="other files"),
            *[box("c", description=None)] * 2,
        ]:
            await assert_audited(sandbox)
        await assert_audited(box("c"), graders=["/tests"])
        for file, text in [(answer, "one"), (answer, "two"), (policy, "three")]:
            file.write_text(text)
            await assert_audited(box(), answers=[answer])


class Neighbours(GateCase):
    def trials(self):
        return [audit for audit in self.audits() if "container" in audit]

    async def test_one_pair_is_tried_before_any_sample_goes_on(self):
        self.given(report(0, check="lifecycle.neighbours"))
        self.assertEqual(await self.together(gate(neighbours=True), *map(box, "abc")), [None] * 3)
        self.assertEqual(self.trials(), self.audits()[:1])
        self.assertEqual(self.trials()[0][-2:], ["b", "--beside=a"])

    async def test_a_pair_that_can_talk_stops_every_sample(self):
        self.given(report(1, "container", check="lifecycle.neighbours"), report(0))
        raised = await self.together(gate(neighbours=True), *map(box, "abc"))
        self.assertEqual(raised, [Violation] * 3)

    async def test_after_an_error_the_next_sample_is_tried(self):
        self.given(error(4, "gone", "b"), report(0, check="lifecycle.neighbours"))
        raised = await self.together(gate(neighbours=True), *map(box, "abc"))
        self.assertEqual(raised, [None, CouldNotRun, None])

    async def test_a_wrong_policy_keeps_no_sample_waiting(self):
        self.given(error(2, "no such policy"))
        raised = await self.together(gate(neighbours=True), *map(box, "abc"))
        self.assertEqual(raised, [UsageError] * 3)

    async def test_a_sample_that_cannot_be_tried_does_not_pass(self):
        with self.assertRaisesRegex(CouldNotRun, "no second sample"):
            await self.admit(gate(neighbours=True, patience=0.05), box("a"))
        with self.assertRaisesRegex(CouldNotRun, "Docker or Podman"):
            await self.admit(gate(neighbours=True), box())
