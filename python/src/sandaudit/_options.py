"""Keyword options, and the flags that they stand for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TypedDict

from ._errors import UsageError

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keyword options of every call. `flags` takes any other option of the command."""

    policy: StrPath
    answers: Sequence[StrPath]
    graders: Sequence[StrPath]
    repositories: Sequence[StrPath]
    only: Sequence[str]
    witness: str
    timeout: int
    flags: Sequence[StrPath]


_SINGLE = {"policy": "--policy", "witness": "--witness", "timeout": "--timeout"}
_REPEATED = {
    "answers": "--answer",
    "graders": "--grader",
    "repositories": "--repository",
    "only": "--only",
}


def words(name: str, values: object) -> list[str]:
    """Checks that an option is a list of strings or paths. A string would be one of letters."""
    if isinstance(values, (list, tuple)) and all(
        isinstance(value, (str, os.PathLike)) for value in values
    ):
        return [os.fsdecode(value) for value in values]
    raise UsageError(f"`{name}` takes a list of strings or paths, not {values!r}")


def flags(options: Mapping[str, object]) -> list[str]:
    result = []
    for name, value in options.items():
        if name in _REPEATED:
            result += [f"{_REPEATED[name]}={word}" for word in words(name, value)]
        elif name == "flags":
            result += words(name, value)
        elif name not in _SINGLE:
            known = ", ".join(Options.__annotations__)
            raise UsageError(f"there is no option `{name}`; the options are {known}")
        elif isinstance(value, (str, int, os.PathLike)):
            text = str(value) if isinstance(value, int) else os.fsdecode(value)
            result.append(f"{_SINGLE[name]}={text}")
        else:
            raise UsageError(f"`{name}` cannot be {value!r}")
    return result
