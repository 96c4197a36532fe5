"""For Inspect AI: `Task(..., setup=audit())` audits each sample's sandboxes before its solver.

It is a solver and not a hook, because Inspect logs a hook's exception and carries on.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import SandboxEnvironment
from inspect_ai.util._sandbox.context import sandbox_environments_context_var
from inspect_ai.util._sandbox.events import without_sandbox_events

from ._bridge import Output
from ._errors import CouldNotRun, UsageError
from ._gate import DEFAULT_PATIENCE, DEFAULT_POLICY, NAME, Gate, digest, sample_options
from ._options import Options, words
from ._sandbox import Container, Sandbox

__all__ = ["audit"]


@solver
def audit(
    policy: str = DEFAULT_POLICY,
    *,
    once: bool = False,
    neighbours: bool = False,
    patience: float = DEFAULT_PATIENCE,
    sandboxes: Sequence[str] | None = None,
    user: str | None = None,
    cwd: str | None = None,
    engine: bool = True,
    max_bytes: int | None = None,
    answers: Sequence[str] = (),
    graders: Sequence[str] = (),
    repositories: Sequence[str] = (),
    flags: Sequence[str] = (),
) -> Solver:
    """Ends a sample with an error unless each of its sandboxes passes the policy.

    Args:
        policy: A preset or a policy file.
        once: Let samples with the same image, configuration and files share one pass.
        neighbours: Also try the first two samples against each other.
        patience: The seconds for which the first of those waits for the second.
        sandboxes: The names of the sandboxes to audit, if not all.
        user: The user that the agent's tools are given, if not the sandbox's own.
        cwd: The same for their working directory.
        engine: Whether to use Docker's view of a sandbox that is its container.
        max_bytes: The most that the provider's `exec` takes as input.
        answers: Files on the host of which no copy may be readable.
        graders: Paths in the sandbox that must not be writable.
        repositories: Repositories in the sandbox that must hold nothing later than HEAD.
        flags: More options for `sandaudit audit`.
    """
    options = Options(
        policy=policy, answers=answers, graders=graders, repositories=repositories, flags=flags
    )
    names = None if sandboxes is None else words("sandboxes", sandboxes)
    entry = _Entry(user, cwd, engine, max_bytes)

    def new_gate() -> Gate:
        return Gate(options, once=once, neighbours=neighbours, patience=patience)

    # A wrong option is an error now, before any sandbox is built.
    new_gate()
    gates: dict[str, Gate] = {}

    def log(data: dict[str, Any]) -> None:
        transcript().info(data, source=NAME)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            raise UsageError("sandaudit needs asyncio: unset INSPECT_ASYNC_BACKEND") from None
        active = sample_active()
        if active is None:
            raise CouldNotRun("no sample is running")
        # One solver may serve several tasks and runs, whose sandboxes have nothing in common.
        if active.eval_id not in gates:
            gates[active.eval_id] = new_gate()
        chosen = _choose(names).items()
        found = [await entry.sandbox(name, each, active.sample) for name, each in chosen]
        sample = f"{state.sample_id}, epoch {state.epoch}"
        await gates[active.eval_id].admit(sample, found, sample_options(state.metadata), log)
        return state

    return solve


def _choose(names: Sequence[str] | None) -> dict[str, SandboxEnvironment]:
    # Inspect has no public way to list them.
    environments = sandbox_environments_context_var.get(None) or {}
    for name in names or ():
        if name not in environments:
            raise UsageError(f"the sample has no sandbox `{name}`, only {list(environments)}")
    return {name: environments[name] for name in (environments if names is None else names)}


@dataclass(frozen=True)
class _Entry:
    """How the agent will enter a sandbox."""

    user: str | None
    cwd: str | None
    has_engine: bool
    max_bytes: int | None

    async def sandbox(self, name: str, environment: SandboxEnvironment, sample: Sample) -> Sandbox:
        async def run(script: str) -> Output:
            # The transcript gets the report, and not the probe's bytes or unredacted records.
            with without_sandbox_events(environment):
                result = await environment.exec(["sh"], input=script, cwd=self.cwd, user=self.user)
            return Output(result.returncode, result.stdout, result.stderr)

        container = await self._container(environment, sample) if self.has_engine else None
        description: list[object] = [sample.files, sample.setup]
        if container is None:
            # A provider builds the sandbox from these. The task's own are the same for its gate.
            config = sample.sandbox.config if sample.sandbox else None
            file = digest(Path(config)) if isinstance(config, str) else None
            description += [sample.sandbox, file, sample.metadata]
        return Sandbox(name, run, container, self.max_bytes, description)

    async def _container(self, environment: SandboxEnvironment, sample: Sample) -> Container | None:
        try:
            connection = await environment.connection()
        except NotImplementedError:
            return None
        except Exception as fault:
            # Inspect would take a TimeoutError for the sample's end, and score it.
            raise CouldNotRun(f"could not find the sandbox's container: {fault!r}") from fault
        if connection.type not in ("docker", "podman") or not connection.container:
            return None
        may_copy = not (sample.files or sample.setup)
        return Container(connection.container, self.user, self.cwd, may_copy=may_copy)
