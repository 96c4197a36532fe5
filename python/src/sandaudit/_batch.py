"""`sandaudit batch` as a function."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ._api import parse_report
from ._errors import UsageError, require_pass
from ._options import Options, StrPath, flags, words
from ._program import Call
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def batch(
    target: str,
    *arguments: StrPath,
    each: Sequence[StrPath],
    jobs: int | None = None,
    resume: StrPath | None = None,
    check: bool = True,
    **options: Unpack[Options],
) -> Report:
    """Audits one sandbox for each entry, which takes the place of `{}` in the arguments.

    The report's `entries` has each one's verdict. It raises as `audit` does; an entry that cannot
    be audited makes the batch inconclusive.
    """
    with _call(target, arguments, each, jobs, resume, options) as call:
        report = call.run()
    return require_pass(report, "the batch") if check else report


async def batch_async(
    target: str,
    *arguments: StrPath,
    each: Sequence[StrPath],
    jobs: int | None = None,
    resume: StrPath | None = None,
    check: bool = True,
    **options: Unpack[Options],
) -> Report:
    """`batch` for asyncio."""
    with _call(target, arguments, each, jobs, resume, options) as call:
        report = await call.run_async()
    return require_pass(report, "the batch") if check else report


@contextlib.contextmanager
def _call(
    target: str,
    arguments: Sequence[StrPath],
    each: Sequence[StrPath],
    jobs: int | None,
    resume: StrPath | None,
    options: Options,
) -> Iterator[Call[Report]]:
    entries = words("each", each)
    for entry in entries:
        # The list's reader would skip or split it, and the batch would pass without it.
        if len(entry.splitlines()) != 1 or re.search(r"^\s*$|(^|\s)#", entry):
            raise UsageError(f"{entry!r} cannot be an entry: it is not one line with no comment")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="sandaudit-list-") as file:
        print(*entries, sep="\n", file=file, flush=True)
        own = [f"--each={file.name}", "--format=json"]
        own += [] if jobs is None else [f"--jobs={jobs}"]
        own += [] if resume is None else ["--resume", *words("resume", [resume])]
        rest = words("arguments", arguments)
        yield Call(["batch", target, *own, *flags(options), "--", *rest], parse_report)
