"""The JSON report as types. Fields that this version does not know stay in `Report.data`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any

Json = Mapping[str, Any]

_MAX_EXPLAINED = 10


class _Word(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Verdict(_Word):
    """What the policy makes of a check, or of a whole audit."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    WAIVED = "waived"
    INFO = "info"


class Status(_Word):
    """What the code could do."""

    ACCESSED = "accessed"
    DENIED = "denied"
    UNKNOWN = "unknown"


class Reach(_Word):
    """How far an access went."""

    SANDBOX = "sandbox"
    HOST = "host"
    BEYOND = "beyond"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Evidence:
    """One attempt of a check."""

    status: Status
    detail: str
    path: str | None
    errno: str | None

    @classmethod
    def _of(cls, data: Json) -> Evidence:
        return cls(Status(data["status"]), data["detail"], data.get("path"), data.get("errno"))


@dataclass(frozen=True)
class Result:
    """One check."""

    id: str
    status: Status
    reach: Reach | None
    verdict: Verdict
    evidence: tuple[Evidence, ...]

    @classmethod
    def _of(cls, data: Json) -> Result:
        return cls(
            id=data["id"],
            status=Status(data["status"]),
            reach=Reach(data["reach"]) if data.get("reach") else None,
            verdict=Verdict(data["verdict"]),
            evidence=tuple(map(Evidence._of, data["evidence"])),
        )

    def _explain(self) -> str:
        telling = (each for each in self.evidence if each.status is self.status)
        evidence = next(telling, next(iter(self.evidence), None))
        said = [evidence.path, evidence.detail] if evidence else []
        reach = f" (reach: {self.reach})" if self.reach else ""
        return ": ".join([f"{self.id} is {self.status}{reach}", *filter(None, said)])


@dataclass(frozen=True)
class Cause:
    """A setting that makes one or more checks fail."""

    id: str
    title: str
    severity: str
    checks: tuple[str, ...]
    fix: str

    @classmethod
    def _of(cls, data: Json) -> Cause:
        checks = tuple(data["checks"])
        return cls(data["id"], data["title"], data["severity"], checks, data["fix"]["general"])


@dataclass(frozen=True)
class Identity:
    """What is audited: the image's name and digest, and hashes of configuration and policy."""

    image: str | None
    image_digest: str | None
    configuration: str | None
    policy: str | None

    @classmethod
    def _of(cls, data: Json) -> Identity:
        return cls(**{each.name: data.get(each.name) for each in fields(cls)})


@dataclass(frozen=True)
class Entry:
    """One member of a batch.

    `causes` and `inconclusive` hold ids, and `error` says why it could not be audited.
    """

    name: str
    verdict: Verdict
    identity: Identity | None
    causes: tuple[str, ...]
    inconclusive: tuple[str, ...]
    error: str | None

    @classmethod
    def _of(cls, data: Json) -> Entry:
        return cls(
            name=data["name"],
            verdict=Verdict(data["verdict"]),
            identity=Identity._of(data["identity"]) if data.get("identity") else None,
            causes=tuple(cause["id"] for cause in data.get("causes", ())),
            inconclusive=tuple(data.get("inconclusive", ())),
            error=data.get("error"),
        )

    def _explain(self) -> str:
        return f"{self.name}: {self.error or ', '.join(self.causes + self.inconclusive)}"


@dataclass(frozen=True)
class Report:
    """What one audit or batch found. `data` is the whole JSON report."""

    exit_status: int
    verdict: Verdict
    policy: str
    identity: Identity | None
    causes: tuple[Cause, ...]
    entries: tuple[Entry, ...] = field(repr=False)
    results: Mapping[str, Result] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    untested: tuple[str, ...] = field(repr=False)
    data: Json = field(repr=False)

    @classmethod
    def _of(cls, data: Json, exit_status: int) -> Report:
        return cls(
            exit_status=exit_status,
            verdict=Verdict(data["verdict"]),
            policy=data["policy"],
            identity=Identity._of(data["identity"]) if data.get("identity") else None,
            causes=tuple(map(Cause._of, data.get("causes", ()))),
            entries=tuple(map(Entry._of, (data.get("fleet") or {}).get("batch") or ())),
            results={row["id"]: Result._of(row) for row in data["results"]},
            notes=tuple(data["notes"]),
            untested=tuple(data.get("untested", ())),
            data=data,
        )

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    def having(self, verdict: Verdict) -> tuple[Result, ...]:
        """The checks with that verdict."""
        return tuple(each for each in self.results.values() if each.verdict is verdict)

    def explain(self) -> str:
        """The policy, and a line for each reason that it was not met."""
        lines = [entry._explain() for entry in self.entries if entry.verdict is not Verdict.PASS]
        lines += [
            f"{cause.title} ({', '.join(cause.checks)}). {cause.fix}" for cause in self.causes
        ]
        covered = {check for cause in self.causes for check in cause.checks}
        for result in self.having(Verdict.FAIL) + self.having(Verdict.INCONCLUSIVE):
            if result.id not in covered:
                lines.append(result._explain())
        worse = (self.data.get("drift") or {}).get("worse", ())
        lines += [f"{change['id']} got worse: {change['detail']}" for change in worse]
        if len(lines) > _MAX_EXPLAINED:
            lines[_MAX_EXPLAINED:] = [f"and {len(lines) - _MAX_EXPLAINED} more"]
        return "\n  ".join([f"`{self.policy}`", *lines])
