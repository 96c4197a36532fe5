"""For Harbor: `harbor run --plugin sandaudit` audits each trial's environment before its agent.

Harbor emits AGENT_START before it switches to the agent's user, variables and network policy. So
the hook only puts the audit in front of the agent's own methods, where all three are in effect.
"""

from __future__ import annotations

import functools
import inspect
import json
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, HealthcheckError
from harbor.environments.docker.docker import DockerEnvironment
from harbor.job import Job
from harbor.models.job.result import JobResult
from harbor.trial.errors import AgentTimeoutError
from harbor.trial.hooks import TrialHookEvent
from harbor.trial.trial import Trial

from ._bridge import Output
from ._errors import CouldNotRun, UsageError
from ._gate import DEFAULT_PATIENCE, NAME, Gate, sample_options
from ._options import Options
from ._sandbox import Container, Sandbox

__all__ = ["Plugin"]

DEFAULT_POLICY = str(Path(__file__).with_name("harbor.toml"))
LOG_FILE = "sandaudit.json"
# Harbor's `exec` has no standard input, so the script is the command. Linux takes 128 KiB in one
# argument, and some providers half of that.
_LOCAL_MAX_BYTES = 120_000
_REMOTE_MAX_BYTES = 50_000
_ENTRY_POINTS = ("run", "resume", "load")

_Method = Callable[..., Awaitable[Any]]


class Plugin:
    """Fails a trial, ungraded and before its agent runs, unless its environment passes the policy.

    The options are those of `sandaudit.inspect_ai.audit`, given as `--plugin-kwarg NAME=VALUE`.
    """

    def __init__(
        self,
        policy: str = DEFAULT_POLICY,
        *,
        once: bool = False,
        neighbours: bool = False,
        patience: float = DEFAULT_PATIENCE,
        engine: bool = True,
        max_bytes: int | None = None,
        answers: Sequence[str] = (),
        graders: Sequence[str] = (),
        repositories: Sequence[str] = (),
        flags: Sequence[str] = (),
    ) -> None:
        options = Options(
            policy=policy, answers=answers, graders=graders, repositories=repositories, flags=flags
        )
        self._gate = Gate(options, once=once, neighbours=neighbours, patience=patience)
        self._has_engine = engine
        self._max_bytes = max_bytes
        self._held: set[str] = set()

    async def on_job_start(self, job: Job) -> None:
        job.on_agent_started(self._on_agent_start)
        job.on_agent_ended(self._on_agent_end)

    async def on_job_end(self, job_result: JobResult) -> None:
        """Harbor requires this. Each trial has cleaned up after itself."""

    async def _on_agent_start(self, event: TrialHookEvent) -> None:
        trial = _emitter(event)
        self._held.add(event.trial_name)
        originals = [
            (agent, name, getattr(agent, name))
            for agent in (trial.agent, trial.user_agent)
            for name in _ENTRY_POINTS
            if hasattr(agent, name)
        ]

        async def gated(method: _Method, *arguments: Any, **keywords: Any) -> Any:
            # One audit for each event, even if `resume` calls `run`.
            for agent, name, original in originals:
                setattr(agent, name, original)
            await self._admit(trial)
            self._held.discard(event.trial_name)
            return await method(*arguments, **keywords)

        for agent, name, original in originals:
            setattr(agent, name, functools.partial(gated, original))

    async def _on_agent_end(self, event: TrialHookEvent) -> None:
        was_held = event.trial_name in self._held
        self._held.discard(event.trial_name)
        # Harbor emits this as the exception passes, and would grade an agent that never ran.
        if was_held and isinstance(sys.exc_info()[1], AgentTimeoutError):
            raise HealthcheckError(f"{NAME}: the agent's time ended during the audit")

    async def _admit(self, trial: Trial) -> None:
        file = trial.paths.trial_dir / LOG_FILE

        def log(entry: dict[str, Any]) -> None:
            entries = json.loads(file.read_text()) if file.exists() else []
            file.write_text(json.dumps([*entries, entry], indent=1))
            trial.logger.info(
                "%s: %s: %s (%s)", NAME, entry["sandbox"], entry["verdict"], file.name
            )

        try:
            sandbox = await self._sandbox(trial)
            await self._gate.admit(trial.config.trial_name, [sandbox], _task_options(trial), log)
        except Exception as fault:
            # Harbor goes by an exception's name, and would grade the trial after any of ours.
            raise HealthcheckError(f"{NAME}: {type(fault).__name__}: {fault}") from fault

    async def _sandbox(self, trial: Trial) -> Sandbox:
        environment = trial.agent_environment

        async def run(script: str) -> Output:
            result = await environment.exec(script)
            return Output(result.return_code, result.stdout or "", result.stderr or "")

        is_local = isinstance(environment, DockerEnvironment)
        variables = environment._merge_env(None) or {}
        user = None if environment.default_user is None else str(environment.default_user)
        container = None
        if self._has_engine and (found := await _container_id(environment)):
            workdir = environment.task_env_config.workdir
            container = Container(found, user, workdir, variables, not trial.task.has_steps)
        description = [
            environment.environment_id,
            environment.task_env_config,
            environment.network_policy,
            trial.config.environment.model_dump(),
            trial.config.agent.model_dump(),
            user,
            variables,
        ]
        max_bytes = self._max_bytes or (_LOCAL_MAX_BYTES if is_local else _REMOTE_MAX_BYTES)
        # Steps upload files and run scripts of their own, and follow the agent's earlier work.
        shared = None if trial.task.has_steps else description
        return Sandbox("main", run, container, max_bytes, shared, own_mounts=["/logs"])


def _emitter(event: TrialHookEvent) -> Trial:
    """Finds the trial among this hook's callers, since an event carries no environment."""
    frame = inspect.currentframe()
    while frame:
        caller = frame.f_locals.get("self")
        if isinstance(caller, Trial) and caller.config.trial_name == event.trial_name:
            return caller
        frame = frame.f_back
    raise HealthcheckError(f"{NAME}: this version of Harbor does not call its hooks from the trial")


async def _container_id(environment: BaseEnvironment) -> str | None:
    if not isinstance(environment, DockerEnvironment):
        return None
    if environment.type() not in ("docker", "podman"):
        return None
    listed = await environment._run_docker_compose_command(["ps", "--quiet", "main"])
    ids: list[str] = re.findall(r"^[0-9a-f]{12,64}$", listed.stdout or "", re.MULTILINE)
    if len(ids) != 1:
        raise CouldNotRun(f"the service `main` has {len(ids)} containers, and not one")
    return ids[0]


def _task_options(trial: Trial) -> Options:
    """Reads `[metadata.sandaudit]` of task.toml. Its answers are files of the task's own."""
    options = sample_options(trial.task.config.metadata)
    directory: Path = trial.task.paths.task_dir.resolve()
    answers = [(directory / answer).resolve() for answer in options["answers"]]
    for answer in answers:
        if not answer.is_relative_to(directory):
            raise UsageError(f"the answer {answer} is outside the task's directory")
    options["answers"] = answers
    return options
