"""Codex runs a hook only once the user has approved it. Its app server knows which they have."""

import contextlib
import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...model.errors import AgentError
from ..base import HOOK_MARK, Environment
from ..discovery import user_home

ANSWER_SECONDS = 20

Call = Callable[[str, dict[str, Any]], Any]


def distrusted(program: Path, env: Environment, options: Sequence[str] = ()) -> bool:
    with app_server(program, env, options) as call:
        return bool(_waiting(call, env))


def grant(program: Path, env: Environment, options: Sequence[str] = ()) -> None:
    with app_server(program, env, options) as call:
        state = {key: {"trusted_hash": digest} for key, digest in _waiting(call, env).items()}
        edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
        if state:
            call("config/batchWrite", {"edits": [edit]})


def _waiting(call: Call, env: Environment) -> dict[str, str]:
    """Our hooks that are not trusted, each with the hash that would approve it."""
    return {
        hook["key"]: hook["currentHash"]
        for hook in call("hooks/list", {"cwds": [str(user_home(env))]})["data"][0]["hooks"]
        if str(hook.get("command")).endswith(HOOK_MARK)
        and hook["source"] in ("user", "sessionFlags")
        and hook["trustStatus"] not in ("trusted", "managed")
    }


@contextlib.contextmanager
def app_server(program: Path, env: Environment, options: Sequence[str]) -> Iterator[Call]:
    def send(**message: Any) -> None:
        assert server.stdin
        server.stdin.write(json.dumps(message).encode() + b"\n")
        server.stdin.flush()

    def call(method: str, parameters: dict[str, Any]) -> Any:
        send(id=method, method=method, params=parameters)
        for reply in map(json.loads, server.stdout or ()):
            if reply.get("id") == method:
                if "error" in reply:
                    raise ValueError(reply["error"]["message"])
                return reply["result"]
        raise ValueError("its app server gave no answer")

    try:
        server = subprocess.Popen(
            [program, *options, "app-server"],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        # The program on PATH is a launcher, so kill its whole process group.
        watchdog = threading.Timer(ANSWER_SECONDS, os.killpg, (server.pid, signal.SIGKILL))
        watchdog.start()
        try:
            with server:
                call("initialize", {"clientInfo": {"name": "turntree", "version": "1"}})
                send(method="initialized")
                yield call
        finally:
            watchdog.cancel()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise AgentError(f"Codex could not be asked about its hooks: {error}.") from error
