"""Audits a sandbox, with the `sandaudit` program that comes in this package.

    report = sandaudit.audit("container", name, policy="eval")    # raises unless it passes

`sandaudit.inspect_ai` and `sandaudit.harbor` are the plug-ins for those frameworks.
"""

from ._api import audit, audit_async, identify, identify_async
from ._batch import batch, batch_async
from ._errors import CouldNotRun, Error, Inconclusive, NotPassed, UsageError, Violation
from ._options import Options
from ._program import program
from ._report import Cause, Entry, Evidence, Identity, Reach, Report, Result, Status, Verdict

__all__ = [
    "Cause",
    "CouldNotRun",
    "Entry",
    "Error",
    "Evidence",
    "Identity",
    "Inconclusive",
    "NotPassed",
    "Options",
    "Reach",
    "Report",
    "Result",
    "Status",
    "UsageError",
    "Verdict",
    "Violation",
    "audit",
    "audit_async",
    "batch",
    "batch_async",
    "identify",
    "identify_async",
    "program",
]
