"""The daemon's life: it answers its socket until it is stopped or has long been idle."""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from ..model.errors import TurntreeError
from ..model.failures import describe
from ..model.home import Home
from ..protocol import wire
from . import handlers
from .methods import Call, dispatch
from .recording.hook_requests import answer_hook
from .services import Daemon
from .touches import touches

REQUEST_LIMIT = 64 * 1024 * 1024
LOG_LIMIT = 4 * 1024 * 1024
NEEDS_NO_STORE = ("status", "stop", "diagnose")


def serve(folder: str, listener: socket.socket) -> None:
    home = Home(Path(folder))
    log = RotatingFileHandler(
        home.log, maxBytes=LOG_LIMIT, backupCount=1, errors="backslashreplace"
    )
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=[log]
    )
    logging.getLogger("asyncio").setLevel(logging.WARNING)
    # A hook should not wait behind background threads for the interpreter's usual 5 ms.
    sys.setswitchinterval(0.001)
    handlers.load()
    gc.freeze()  # or each full collection would walk every module while a hook waits
    asyncio.run(Server(home).run(listener))


class Server:
    def __init__(self, home: Home) -> None:
        self._daemon = Daemon(home)
        self._build = wire.build()
        self._connections: set[asyncio.Task[Any]] = set()
        self._last_used = time.monotonic()
        self._socket_inode = home.socket.stat().st_ino

    async def run(self, listener: socket.socket) -> None:
        daemon = self._daemon
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._stop)
        server = await asyncio.start_unix_server(
            self._accept, sock=listener, limit=REQUEST_LIMIT, backlog=512
        )
        daemon.spawn(self._stay_while_needed())
        await daemon.stopping.wait()
        self._stop()
        try:
            await daemon.runs.stop_all()
            daemon.pauses.release_all()
            await asyncio.sleep(0.02)  # for clients that connected just before the socket went
            while self._connections:
                await asyncio.wait(self._connections)
        finally:
            server.close()
            await daemon.close()

    def _stop(self) -> None:
        if self._owns_socket():
            self._daemon.home.socket.unlink()
        self._daemon.stopping.set()

    def _owns_socket(self) -> bool:
        with suppress(OSError):
            return os.stat(self._daemon.home.socket).st_ino == self._socket_inode
        return False

    async def _stay_while_needed(self) -> None:
        """Sleep until the idle time could be up, so that an idle daemon takes no CPU at all."""
        daemon = self._daemon
        with touches(daemon.home.socket) as touched:
            while self._owns_socket():
                limit = daemon.config.daemon.idle_seconds
                if self._connections or daemon.busy():
                    self._last_used = time.monotonic()
                left = self._last_used + limit - time.monotonic()
                if left <= 0:
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(touched.wait(), left)
                touched.clear()
                await daemon.stations.close_unused(limit)
        self._stop()

    async def _accept(self, incoming: asyncio.StreamReader, outgoing: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._connections.add(task)
        try:
            line = await incoming.readline()
            if line.startswith(b"("):
                await answer_hook(self._daemon, line, incoming, outgoing)
            elif line:
                outgoing.write(wire.RECEIPT)
                await outgoing.drain()  # fails if the client gave up, and was told that it had
                outgoing.write(await self._answer(line, incoming, outgoing))
                await outgoing.drain()
        except (ConnectionError, asyncio.IncompleteReadError, ValueError) as error:
            logging.info("A client left early, or sent too much: %r", error)
        finally:
            outgoing.close()
            self._connections.discard(task)
            self._last_used = time.monotonic()

    async def _answer(
        self, line: bytes, incoming: asyncio.StreamReader, outgoing: asyncio.StreamWriter
    ) -> bytes:
        daemon = self._daemon
        try:
            request = json.loads(line)
            if request["build"] > self._build and not daemon.owns_processes():
                self._stop()
                return wire.encode(**{wire.OUTDATED: True})
            if request["method"] not in NEEDS_NO_STORE:
                await daemon.open()
            params = request["params"]
            call = Call(daemon, params.pop("root", None), incoming, outgoing)
            return wire.encode(result=await dispatch(call, request["method"], params))
        except TurntreeError as error:
            return wire.encode(error=error.to_json())
        except Exception as error:
            logging.exception("A request failed")
            failure = TurntreeError(describe(error), f"The details are in {daemon.home.log}.")
            return wire.encode(error=failure.to_json())
