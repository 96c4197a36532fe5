"""A framework's running sandbox, and the ways to audit it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._api import audit_async
from ._bridge import RunScript, bridge
from ._errors import CouldNotRun
from ._options import Options
from ._report import Report, _Word


class Method(_Word):
    """How the probe got in."""

    EXEC = "exec"
    """Through the framework's `exec`, with no engine to ask."""
    EXEC_AND_ENGINE = "exec+engine"
    """The same, with the engine's view of the container."""
    CONTAINER = "container"
    """Through the engine, as the framework's `exec` could not run it."""
    COPY = "copy"
    """Not at all: a new container with the same image and configuration was audited."""
    BESIDE = "beside"
    """Through the engine, into the containers of two samples."""


@dataclass(frozen=True)
class Container:
    """A running container of Docker's or Podman's, and how the agent will enter it."""

    id: str
    user: str | None = None
    workdir: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    # False if the framework has put files in it, which a new container would lack.
    may_copy: bool = True

    def arguments(self) -> list[str]:
        result = [self.id]
        result += [f"--user={self.user}"] if self.user else []
        result += [f"--workdir={self.workdir}"] if self.workdir else []
        return result + [f"--env={name}={value}" for name, value in self.environment.items()]


@dataclass(frozen=True)
class Sandbox:
    """One sandbox of one sample."""

    name: str
    # Runs a `sh` script as the agent's commands will run.
    run: RunScript
    container: Container | None = None
    # The longest script that `run` takes.
    max_bytes: int | None = None
    # All that makes it what it is, beyond what an engine would say. Only a hash is kept.
    # With None it shares an audit with no other.
    description: object = field(default=None, repr=False)
    # Where the framework mounts new, empty storage for each sample.
    own_mounts: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    """An audit's report, and how it came about."""

    sample: str
    method: Method
    report: Report
    # Why each earlier method could not run.
    obstacles: Mapping[Method, str] = field(default_factory=dict)

    def entry(self, sample: str, sandbox: str) -> dict[str, Any]:
        """What goes into a sample's log. Only the sample that was audited has the whole report."""
        return {
            "sandbox": sandbox,
            "verdict": str(self.report.verdict),
            "method": str(self.method),
            "audited_sample": self.sample,
            "obstacles": {str(method): said for method, said in self.obstacles.items()},
            "identity": self.report.data.get("identity"),
            "report": self.report.data if sample == self.sample else None,
        }


async def audit_sandbox(sample: str, sandbox: Sandbox, options: Options) -> Outcome:
    """Audits by the first method that can run. A report is final, whatever its verdict."""
    container = sandbox.container
    if container is None:
        return Outcome(sample, Method.EXEC, await _through_exec(sandbox, options))
    obstacles = {}
    for method in (Method.EXEC_AND_ENGINE, Method.CONTAINER, Method.COPY):
        try:
            if method is Method.EXEC_AND_ENGINE:
                report = await _through_exec(sandbox, options)
            elif method is Method.COPY and not container.may_copy:
                raise CouldNotRun("a new container would lack this sample's files")
            else:
                arguments = container.arguments() + (["--copy"] if method is Method.COPY else [])
                report = await audit_async("container", *arguments, check=False, **options)
        except CouldNotRun as obstacle:
            obstacles[method] = str(obstacle)
        else:
            return Outcome(sample, method, report, obstacles)
    raise CouldNotRun("\n".join(f"{method}: {said}" for method, said in obstacles.items()))


async def _through_exec(sandbox: Sandbox, options: Options) -> Report:
    own = ["--lang=sh"]
    own += [f"--max-bytes={sandbox.max_bytes}"] if sandbox.max_bytes else []
    own += [f"--container={sandbox.container.id}"] if sandbox.container else []
    options = {**options, "flags": [*own, *options.get("flags", ())]}
    async with bridge(sandbox.run) as command:
        return await audit_async("runner", *command, check=False, **options)
