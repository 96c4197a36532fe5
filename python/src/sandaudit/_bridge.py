"""Turns a framework's asynchronous `exec` into a command, for `sandaudit audit runner`.

The two talk over a Unix socket in a directory that only this user can enter.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict, dataclass

from . import _relay
from ._program import finish

_MAX_CODE = 64 << 20
# Seconds that a call may go on once nobody waits for it.
_GRACE = 15


@dataclass(frozen=True)
class Output:
    """How a script in the sandbox ended."""

    status: int
    stdout: str
    stderr: str = ""


RunScript = Callable[[str], Awaitable[Output]]


class _Server:
    def __init__(self, run: RunScript) -> None:
        self._run = run
        self.calls: set[asyncio.Future[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.calls.add(asyncio.ensure_future(self._answer(reader, writer)))

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            request = await reader.readline()
            if not request.endswith(b"\n"):
                return
            # Cancelling an `exec` does not stop what it started. So a call that the audit has
            # given up on ends first, or it could put back what the next one removes.
            earlier = self.calls - {asyncio.current_task()}
            if earlier:
                await asyncio.wait(earlier, timeout=_GRACE)
            try:
                output = await self._run(json.loads(request))
            except Exception as fault:  # noqa: BLE001 - the audit redacts and reports it
                output = Output(1, "", f"{type(fault).__name__}: {str(fault)[-1000:]}\n")
            writer.write(json.dumps(asdict(output)).encode() + b"\n")
            await writer.drain()


@contextlib.asynccontextmanager
async def bridge(run: RunScript) -> AsyncIterator[list[str]]:
    """Yields a command that passes the script on its standard input to `run`."""
    handler = _Server(run)
    with (
        tempfile.TemporaryDirectory(prefix="sandaudit-bridge-") as directory,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        # A socket's path may have only 107 bytes, and TMPDIR may have more.
        descriptor = os.open(directory, os.O_PATH)
        try:
            listener.bind(f"/proc/self/fd/{descriptor}/{_relay.SOCKET}")
        finally:
            os.close(descriptor)
        server = await asyncio.start_unix_server(handler.accept, sock=listener, limit=_MAX_CODE)
        try:
            yield [sys.executable, "-I", "-S", _relay.__file__, directory]
        except BaseException:
            for call in handler.calls:
                call.cancel()
            for call in list(handler.calls):
                await finish(call)
            raise
        finally:
            server.close()
