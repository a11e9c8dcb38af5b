"""Codex resumes a thread with the permissions in its rollout, whatever the user has configured."""

import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...model.errors import ConfigError
from ..files import read_settings

SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_PERMISSIONS = ("approval", "sandbox_policy", "permission_profile")
"""Parts of the names of a turn's fields."""


def without_permissions(records: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for record in records:
        match record:
            case {"payload": {"type": "thread_settings_applied"}}:
                continue
            case {"type": "turn_context", "payload": dict(turn)}:
                rest = {k: v for k, v in turn.items() if not any(p in k for p in _PERMISSIONS)}
                yield record | {"payload": rest}
            case _:
                yield record


def configured_sandbox(home: Path, cwd: Path) -> str:
    """The option that gives a resumed thread the sandbox that a new one would get."""
    config = _load(SYSTEM_CONFIG) | _load(home / "config.toml")
    projects = _table(config, "projects")
    levels = (_table(projects, str(each)).get("trust_level") for each in (cwd, *cwd.parents))
    trusted = next(filter(None, levels), None) == "trusted"
    config |= _table(_table(config, "profiles"), str(config.get("profile")))
    config |= _load(cwd / ".codex" / "config.toml") if trusted else {}
    if profile := config.get("default_permissions"):
        return f'--config=default_permissions="{profile}"'
    default = "workspace-write" if trusted else "read-only"
    return f"--sandbox={config.get('sandbox_mode', default)}"


def _table(config: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := config.get(key), dict) else {}


def _load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((read_settings(path) or b"").decode())
    except ValueError as error:
        raise ConfigError(f"{path} cannot be read: {error}.") from error
