"""`sandaudit audit` and `sandaudit identify` as functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._errors import CouldNotRun, require_pass
from ._options import Options, StrPath, flags, words
from ._program import Call
from ._report import Identity, Json, Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def audit(
    target: str, *arguments: StrPath, check: bool = True, **options: Unpack[Options]
) -> Report:
    """Audits a sandbox. `arguments` are the target's, as after `--` on the command line.

    Raises `Violation` or `Inconclusive` unless it passes or `check` is false, and `UsageError` or
    `CouldNotRun` if there is no report.
    """
    report = _audit(target, arguments, options).run()
    return require_pass(report) if check else report


async def audit_async(
    target: str, *arguments: StrPath, check: bool = True, **options: Unpack[Options]
) -> Report:
    """`audit` for asyncio. If it is cancelled, it waits for the audit to clean up."""
    report = await _audit(target, arguments, options).run_async()
    return require_pass(report) if check else report


def identify(target: str, *arguments: StrPath, **options: Unpack[Options]) -> Identity:
    """Names what `audit` would audit with these arguments, and runs nothing in the sandbox."""
    return _identify(target, arguments, options).run()


async def identify_async(target: str, *arguments: StrPath, **options: Unpack[Options]) -> Identity:
    """`identify` for asyncio."""
    return await _identify(target, arguments, options).run_async()


def parse_report(data: Json, status: int) -> Report:
    report = Report._of(data, status)
    if status == CouldNotRun.exit_status:
        raise CouldNotRun(f"not everything could be audited against {report.explain()}")
    return report


def _audit(target: str, arguments: Sequence[StrPath], options: Options) -> Call[Report]:
    rest = words("arguments", arguments)
    return Call(["audit", target, "--format=json", *flags(options), "--", *rest], parse_report)


def _identify(target: str, arguments: Sequence[StrPath], options: Options) -> Call[Identity]:
    rest = words("arguments", arguments)
    return Call(
        ["identify", target, *flags(options), "--", *rest], lambda data, _: Identity._of(data)
    )
