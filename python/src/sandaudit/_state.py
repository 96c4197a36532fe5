"""What an identity leaves out, and two samples must have in common to share a pass.

It may hold secrets, so only a hash of it is kept, and only in memory.
"""

from __future__ import annotations

from pathlib import PurePosixPath

from ._sandbox import Sandbox

_MARK = "SANDAUDIT-NEXT"
_SCRIPT = f"export -p; echo {_MARK}; cat /proc/1/cmdline; echo {_MARK}; cat /proc/self/mountinfo"
# Each container has its own of these.
_ENGINE_MOUNTS = "/dev /etc/hostname /etc/hosts /etc/resolv.conf /proc /run/.containerenv /sys"


async def read_state(sandbox: Sandbox) -> object | None:
    """Reads the variables, the first process's arguments and where the mounts come from."""
    try:
        parts = (await sandbox.run(_SCRIPT)).stdout.split(_MARK)
    except Exception:  # noqa: BLE001 - the sample is then audited itself, which reports it
        return None
    if len(parts) != 3:
        return None
    variables, arguments, table = parts
    own = [*_ENGINE_MOUNTS.split(), *sandbox.own_mounts]
    mounts = (line.split(" ")[3:5] for line in table.splitlines() if line.count(" ") > 4)
    return (
        [line for line in variables.splitlines() if " HOSTNAME=" not in line],
        arguments,
        sorted(it for it in mounts if not any(map(PurePosixPath(it[1]).is_relative_to, own))),
    )
