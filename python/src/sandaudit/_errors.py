"""One exception for each of the command's exit statuses."""

from __future__ import annotations

from typing import ClassVar

from ._report import Report


class Error(Exception):
    """Anything other than a pass."""

    exit_status: ClassVar[int]


class NotPassed(Error):
    """The audit ran to its end, and `report` says why it did not pass."""

    def __init__(self, report: Report, subject: str = "the sandbox") -> None:
        super().__init__(report, subject)
        self.report = report
        self.subject = subject

    def __str__(self) -> str:
        return f"{self.subject} did not pass {self.report.explain()}"

    def __repr__(self) -> str:
        # Frameworks log this, and the whole report would bury the causes.
        return f"{type(self).__name__}({str(self)!r})"


class Violation(NotPassed):
    """Something that the policy forbids is possible."""

    exit_status = 1


class UsageError(Error):
    """An argument, a policy or another input is wrong."""

    exit_status = 2


class Inconclusive(NotPassed):
    """Nothing failed, but a check that the policy requires could not be settled."""

    exit_status = 3


class CouldNotRun(Error):
    """The audit gave no result."""

    exit_status = 4


def require_pass(report: Report, subject: str = "the sandbox") -> Report:
    """Returns a report that passed, and raises `Violation` or `Inconclusive` for any other."""
    if report.passed:
        return report
    raise (Violation if report.exit_status == Violation.exit_status else Inconclusive)(
        report, subject
    )
