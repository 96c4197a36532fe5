"""Finding and running the `sandaudit` program."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Generic, TypeVar

from ._errors import CouldNotRun, UsageError
from ._report import Json

T = TypeVar("T")

NAME = "sandaudit"
# Seconds for the program to clean up after SIGTERM. It bounds each step of that itself.
_GRACE = 90


@functools.cache
def program() -> Path:
    """The program that came in this package's wheel, or else the one on the `PATH`."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        distribution = metadata.distribution(NAME)
        listed = [file.locate() for file in distribution.files or () if file.name == NAME]
        # `pip install --target` moves it, and does not record that.
        for place in [*listed, distribution.locate_file(f"bin/{NAME}")]:
            if (path := Path(str(place))).is_file():
                return path.resolve()
    if found := shutil.which(NAME):
        return Path(found).absolute()
    raise CouldNotRun(f"the program `{NAME}` is neither beside this package nor on the PATH")


async def finish(task: asyncio.Future[Any]) -> None:
    """Waits for a task to end, however often the caller is cancelled, and ignores its result.

    Call it only while an exception is on its way out, as it swallows the cancellation.
    """
    while not task.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    if not task.cancelled():
        task.exception()


@dataclass(frozen=True)
class Call(Generic[T]):
    """One run of the program, which prints a JSON object.

    It inherits the terminal, standard input and descriptors, since a wrapper may leak those.
    """

    arguments: Sequence[str]
    parse: Callable[[Json, int], T]

    def run(self) -> T:
        with _starting():
            process = subprocess.Popen(
                [program(), *self.arguments],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                close_fds=False,
            )
        with process:
            try:
                output, errors = process.communicate()
            except BaseException:
                process.terminate()
                try:
                    process.communicate(timeout=_GRACE)
                finally:
                    process.kill()
                raise
        return self._read(process.returncode, output, errors)

    async def run_async(self) -> T:
        stop = asyncio.Event()
        # In a task of its own, since asyncio kills a process that is cancelled as it starts.
        running = asyncio.ensure_future(self._run_until(stop))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            stop.set()
            await finish(running)
            raise

    async def _run_until(self, stop: asyncio.Event) -> T:
        with _starting():
            process = await asyncio.create_subprocess_exec(
                program(),
                *self.arguments,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                close_fds=False,
            )
        reading = asyncio.ensure_future(process.communicate())
        stopping = asyncio.ensure_future(stop.wait())
        try:
            await asyncio.wait([reading, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopping.cancel()
            with contextlib.suppress(ProcessLookupError):
                if process.returncode is None:
                    process.terminate()
                    await asyncio.wait([reading], timeout=_GRACE)
                if process.returncode is None:
                    process.kill()
        output, errors = await reading
        return self._read(await process.wait(), output, errors)

    def _read(self, status: int, output: bytes, errors: bytes) -> T:
        said = errors.decode(errors="replace").strip().removeprefix("error: ")
        if status == UsageError.exit_status:
            raise UsageError(said)
        if status < 0:
            raise CouldNotRun(f"{NAME} was ended by signal {-status}\n{said}".strip())
        if not output.strip() or status > CouldNotRun.exit_status:
            raise CouldNotRun(said or f"{NAME} exited with {status}, and printed nothing")
        try:
            return self.parse(json.loads(output), status)
        except (AttributeError, KeyError, TypeError, ValueError) as fault:
            raise CouldNotRun(f"could not read {NAME}'s JSON: {fault!r}\n{said}".strip()) from fault


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise CouldNotRun(f"could not start {program()}: {fault}") from fault
    except ValueError as fault:
        raise UsageError(f"an argument cannot be passed to a program: {fault}") from fault
