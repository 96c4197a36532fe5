"""Tries the first two samples of a run against each other, before either's agent starts."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from ._api import audit_async
from ._errors import CouldNotRun, UsageError
from ._options import Options, StrPath
from ._sandbox import Container, Method, Outcome, Sandbox


@dataclass(frozen=True)
class _Sample:
    name: str
    containers: Sequence[Container]


@dataclass(frozen=True)
class Pair:
    """The outcome for one container of each of two samples."""

    title: str
    outcome: Outcome


class Neighbours:
    """Holds every sample until two have been tried. A report stands for the run; an error does not."""

    def __init__(self, policy: StrPath, patience: float) -> None:
        self._options = Options(policy=policy, only=["lifecycle.neighbours"])
        self._patience = patience
        self._changed = asyncio.Condition()
        self._waiting: _Sample | None = None
        self._pairs: list[Pair] | None = None
        self._mistake: str | None = None

    async def meet(self, name: str, sandboxes: Sequence[Sandbox]) -> list[Pair]:
        containers = [sandbox.container for sandbox in sandboxes if sandbox.container]
        if len(containers) < len(sandboxes):
            raise CouldNotRun("`neighbours` needs sandboxes that are Docker or Podman containers")
        sample = _Sample(name, containers)
        async with self._changed:
            while self._pairs is None:
                if self._mistake is not None:
                    raise UsageError(self._mistake)
                if self._waiting is None:
                    await self._wait_for_another(sample)
                else:
                    # The other cannot leave meanwhile: it needs the lock, even when cancelled.
                    try:
                        self._pairs = await self._try(sample, self._waiting)
                    except UsageError as mistake:
                        # No other pair would fare better.
                        self._mistake = str(mistake)
                    self._changed.notify_all()
            return self._pairs

    async def _wait_for_another(self, sample: _Sample) -> None:
        async def give_up() -> None:
            await asyncio.sleep(self._patience)
            async with self._changed:
                self._changed.notify_all()

        self._waiting, timer = sample, asyncio.ensure_future(give_up())
        try:
            await self._changed.wait()
        finally:
            self._waiting = None
            timer.cancel()
        if self._pairs is None and self._mistake is None:
            raise CouldNotRun(
                f"no second sample could be tried within {self._patience:g} s; "
                "`neighbours` needs two that run at the same time"
            )

    async def _try(self, one: _Sample, other: _Sample) -> list[Pair]:
        pairs = []
        for near, far in itertools.product(one.containers, other.containers):
            arguments = [*near.arguments(), f"--beside={far.id}"]
            report = await audit_async("container", *arguments, check=False, **self._options)
            outcome = Outcome(one.name, Method.BESIDE, report)
            pairs.append(Pair(f"{near.id} beside {far.id}", outcome))
        return pairs
