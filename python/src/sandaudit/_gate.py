"""What the plug-ins share: a sample goes on only if each of its sandboxes has passed."""

from __future__ import annotations

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._api import identify_async
from ._errors import CouldNotRun, Error, NotPassed, UsageError, require_pass
from ._neighbours import Neighbours
from ._options import Options, flags, words
from ._sandbox import Outcome, Sandbox, audit_sandbox
from ._state import read_state

DEFAULT_POLICY = "eval"
# The key of a sample's own lists in its metadata, and the source of the entries in its log.
NAME = "sandaudit"
DEFAULT_PATIENCE = 120

Log = Callable[[dict[str, Any]], None]


def sample_options(metadata: Mapping[str, Any]) -> Options:
    """Reads a sample's own lists. A sample can add to what is required, and never take from it."""
    table = metadata.get(NAME, {})
    names = ("answers", "graders", "repositories")
    if not isinstance(table, Mapping) or any(key not in names for key in table):
        raise UsageError(
            f"the metadata `{NAME}` takes only the lists {', '.join(names)}: {table!r}"
        )
    answers, graders, repositories = (words(name, table.get(name, ())) for name in names)
    return {"answers": answers, "graders": graders, "repositories": repositories}


class Gate:
    """Audits the samples of one run, on one event loop."""

    def __init__(self, options: Options, *, once: bool, neighbours: bool, patience: float) -> None:
        flags(options)
        for name, value in [("once", once), ("neighbours", neighbours)]:
            if not isinstance(value, bool):
                raise UsageError(f"`{name}` takes true or false, not {value!r}")
        self._options: Options = {"policy": DEFAULT_POLICY, **options}
        self._once = once
        self._neighbours = Neighbours(self._options["policy"], patience) if neighbours else None
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._passes: dict[str, Outcome] = {}

    async def admit(
        self, sample: str, sandboxes: Sequence[Sandbox], own: Options, log: Log
    ) -> None:
        """Returns if every sandbox passes, and raises otherwise. Either way, `log` is told."""
        options = self._options.copy()
        options["answers"] = [*options.get("answers", ()), *own.get("answers", ())]
        options["graders"] = [*options.get("graders", ()), *own.get("graders", ())]
        options["repositories"] = [*options.get("repositories", ()), *own.get("repositories", ())]
        name = None
        try:
            if not sandboxes:
                raise CouldNotRun("the sample has no sandbox")
            if self._neighbours:
                for pair in await self._neighbours.meet(sample, sandboxes):
                    log(pair.outcome.entry(sample, pair.title))
                    require_pass(pair.outcome.report, pair.title)
            for sandbox in sandboxes:
                name = sandbox.name
                outcome = await self._audit(sample, sandbox, options)
                log(outcome.entry(sample, name))
                require_pass(outcome.report, f"the sandbox `{name}`")
        except NotPassed:
            raise
        except Error as fault:
            log({"sandbox": name, "verdict": "error", "error": str(fault)})
            raise

    async def _audit(self, sample: str, sandbox: Sandbox, options: Options) -> Outcome:
        key = await _key(sandbox, options) if self._once else None
        if key is None:
            return await audit_sandbox(sample, sandbox, options)
        async with self._locks[key]:
            outcome = self._passes.get(key) or await audit_sandbox(sample, sandbox, options)
            if outcome.report.passed:
                self._passes[key] = outcome
            return outcome


async def _key(sandbox: Sandbox, options: Options) -> str | None:
    """Hashes all that bears on the answer, or gives None if some of that is not known."""
    if sandbox.description is None or (state := await read_state(sandbox)) is None:
        return None
    engine: list[object] = []
    if container := sandbox.container:
        try:
            identity = await identify_async("container", container.id, policy=options["policy"])
        except CouldNotRun:
            return None
        if not (identity.image_digest and identity.configuration):
            return None
        engine = [identity.image_digest, identity.configuration, identity.policy]
        engine += [container.arguments()[1:], container.may_copy]
    files = await asyncio.to_thread(_digests, options)
    whole = [sandbox.name, sandbox.description, state, engine, flags(options), files]
    return hashlib.sha256(repr(whole).encode()).hexdigest()


def _digests(options: Options) -> list[str | None]:
    paths = map(Path, [options["policy"], *options.get("answers", ())])
    return [digest(path) for path in paths]


def digest(path: Path) -> str | None:
    """The SHA-256 of a regular file that can be read."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    except OSError:
        return None
