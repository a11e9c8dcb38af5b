"""Calling the daemon, starting it when it is not there, and stopping it."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from .. import hook
from ..model.errors import DaemonError, TurntreeError
from ..model.home import Home
from ..model.reports import OnProgress, Progress
from . import wire
from .requests import Request, Result, Status, Stop

START_SECONDS = 60
ANSWER_SECONDS = 10
STOP_SECONDS = 120
DELIVERIES = 3
SOCKET_PATH_LIMIT = 100


class Exchange:
    """One request. Iterating gives its updates; `result` is set when they end."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._closed = False
        self.result: Any = None
        self.outdated = False

    def __iter__(self) -> Iterator[Any]:
        try:
            with self._connection, self._connection.makefile("rb") as lines:
                for line in lines:
                    reply = json.loads(line) if line.endswith(b"\n") else {}
                    if "update" in reply:
                        yield reply["update"]
                    elif "error" in reply:
                        raise TurntreeError.from_json(reply["error"])
                    elif reply:
                        self.result = reply.get("result")
                        self.outdated = wire.OUTDATED in reply
                        return
        except TimeoutError as error:
            raise DaemonError("The daemon did not answer in time.") from error
        except ConnectionError:
            pass  # reported below, like any other early end
        if not self._closed:
            raise DaemonError(
                "The daemon stopped before it answered.", "Run the command again; it will recover."
            )

    def close(self) -> None:
        """End the iteration, from any thread."""
        self._closed = True
        with suppress(OSError):  # already closed
            self._connection.shutdown(socket.SHUT_RDWR)


class Client:
    def __init__(self, home: Home) -> None:
        self.home = home

    def call(
        self, request: Request[Result], root: Path | None = None, progress: OnProgress | None = None
    ) -> Result:
        while True:
            exchange = self.open(request, root)
            for update in exchange:
                if progress:
                    progress(msgspec.convert(update, Progress))
            if not exchange.outdated:
                return msgspec.convert(exchange.result, request.result_type())

    def ask(
        self, request: Request[Result], root: Path | None = None, timeout: float | None = None
    ) -> Result | None:
        """Call a daemon that is already running, of whatever build. None if there is none."""
        connection, line = self._connect(), wire.encode_request(request, root, 0)
        if connection is None or not self._deliver(connection, line, timeout or START_SECONDS):
            return None
        connection.settimeout(timeout)
        exchange = Exchange(connection)
        list(exchange)
        return msgspec.convert(exchange.result, request.result_type())

    def open(self, request: Request[Any], root: Path | None = None) -> Exchange:
        line = wire.encode_request(request, root, wire.build())
        for _ in range(DELIVERIES):
            connection = self._connect() or self._start()
            if self._deliver(connection, line, START_SECONDS):
                connection.settimeout(None)
                return Exchange(connection)
        raise DaemonError("The daemon stopped before it took the request.", f"See {self.home.log}.")

    def _deliver(self, connection: socket.socket, request: bytes, patience: float) -> bool:
        """Send a request. False if no receipt came, as a dying daemon's socket still connects."""
        connection.settimeout(patience)
        try:
            connection.sendall(request)
            if connection.recv(len(wire.RECEIPT)):
                return True
        except TimeoutError as error:
            connection.close()
            pid = self.home.lock.read_text() or "PID"
            raise DaemonError(
                f"The daemon (process {pid}) is running, but does not answer.",
                f"`kill -9 {pid}` is safe: the next command starts another, which recovers.",
            ) from error
        except ConnectionError:
            pass  # the same as an early end
        connection.close()
        return False

    def _connect(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        path = self.home.path / hook.SOCKET
        try:
            if len(os.fsencode(path)) <= SOCKET_PATH_LIMIT:
                connection.connect(str(path))
            else:
                import tempfile  # slow to import

                with tempfile.TemporaryDirectory(dir="/tmp") as near:
                    os.symlink(self.home.path, f"{near}/home")
                    connection.connect(f"{near}/home/{hook.SOCKET}")
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            return None
        except OSError as error:
            connection.close()
            raise DaemonError(f"Cannot use {self.home.path}: {error.strerror}.") from error
        return connection

    def _start(self) -> socket.socket:
        deadline = time.monotonic() + START_SECONDS
        starter = None
        while (connection := self._connect()) is None:
            status = 0 if starter is None else starter.poll()
            if status not in (0, None) or time.monotonic() > deadline:
                raise DaemonError(self._start_failure(), f"See {self.home.log}.")
            if status == 0:
                try:
                    starter = hook.start_daemon(str(self.home.path))
                except OSError as error:
                    raise DaemonError(f"Cannot use {self.home.path}: {error.strerror}.") from error
            time.sleep(0.01)
        return connection

    def _start_failure(self) -> str:
        lines = self.home.log.read_text(errors="replace").splitlines()
        return f"The daemon did not start: {lines[-1] if lines else 'it logged no cause.'}"


def daemon_pid(home: Home) -> int | None:
    """The daemon's pid, or None if none is running. Never starts one."""
    running = Client(home).ask(Status(), timeout=ANSWER_SECONDS)
    return running.pid if running else None


def stop_daemon(home: Home) -> int | None:
    """Stop the daemon, and wait for it to exit. Returns its pid, or None if none was running."""
    import psutil

    from ..processes import identify

    if (stopping := Client(home).ask(Stop(), timeout=ANSWER_SECONDS)) is None:
        return None
    pid = stopping.pid
    with suppress(psutil.NoSuchProcess):
        if not identify(psutil.Process(pid)).wait(STOP_SECONDS):
            raise DaemonError(f"The daemon (process {pid}) is still busy.", f"See {home.log}.")
    return pid
