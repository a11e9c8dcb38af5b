"""Where Gemini CLI keeps things."""

import glob
import os
import re
from itertools import count
from pathlib import Path

from ..base import Environment
from ..discovery import user_home
from ..files import write_private

OWNER_FILE = ".project_root"
PER_PROJECT = ("tmp", "history")


def gemini_home(env: Environment) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or user_home(env)) / ".gemini"


def settings_file(env: Environment) -> Path:
    return gemini_home(env) / "settings.json"


def extension_folder(env: Environment) -> Path:
    return gemini_home(env) / "extensions" / "turntree"


def chats_folder(directory: Path, env: Environment) -> Path:
    """A project's sessions. A new project is claimed by a marker file, which Gemini CLI honours."""
    home, owner = gemini_home(env), os.fsencode(directory)
    for marker in [marker for d in PER_PROJECT for marker in home.glob(f"{d}/*/{OWNER_FILE}")]:
        if marker.read_bytes().strip() == owner:
            return home / "tmp" / marker.parent.name / "chats"
    slug = re.sub("[^a-z0-9]+", "-", directory.name.lower()).strip("-") or "project"
    names = (f"{slug}-{number}" if number else slug for number in count())
    free = next(n for n in names if not any((home / d / n).exists() for d in PER_PROJECT))
    write_private(home / "tmp" / free / OWNER_FILE, owner)
    return home / "tmp" / free / "chats"


def subagent_files(transcript: Path) -> dict[str, Path]:
    """They are in a folder named by the session's id, whose start ends the transcript's name."""
    start = glob.escape(transcript.stem.rpartition("-")[2])
    return {path.name: path for path in sorted(transcript.parent.glob(f"{start}*/*.jsonl"))}
