"""What an organization's managed settings forbid."""

import json
import plistlib
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

from ..base import Environment
from .folders import config_folder

MANAGED_FOLDERS = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
MAC_PROFILES = Path("/Library/Managed Preferences")
PROFILE = "com.anthropic.claudecode.plist"


def forbids_plugin_flag(env: Environment) -> bool:
    """Whether Claude Code would refuse to start with `--plugin-dir`."""
    files = [config_folder(env) / "remote-settings.json"]
    files += [*MAC_PROFILES.glob(PROFILE), *MAC_PROFILES.glob(f"*/{PROFILE}")]
    for folder in MANAGED_FOLDERS:
        files += [folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json")]
    return any(map(_forbids, files))


def _forbids(path: Path) -> bool:
    with suppress(OSError, ValueError, ExpatError):  # Claude Code reports a damaged policy
        data = path.read_bytes()
        policy = plistlib.loads(data) if path.suffix == ".plist" else json.loads(data)
        return isinstance(policy, dict) and bool(policy.get("disableSideloadFlags"))
    return False
