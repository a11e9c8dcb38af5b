"""The user's own instructions to their agents: their files, and their places in transcripts.

A project's shared instructions are not the user's own. opencode's journal holds neither.
"""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..model.agents import NAMES
from .base import Environment
from .registry import adapter

OWN_FILE_TYPES = ("User", "Local", "Managed", "AutoMem")
"""How Claude Code labels a file of instructions that is not the project's."""

_FILES = ("CLAUDE.md", "rules/**/*.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md")
_CLAUDE = re.compile(
    rb"Contents of (/[^\n\x01]+?)(?: \(([^\n\x01]+)\))?:\n\n([^\x01]*?)"
    rb"(?=(?<!\n)\n+Contents of /[^\n\x01]+:\n\n|(?<!\s)\s*+(?:</system-reminder>\s*)?(?:\x01|\Z)"
    rb"|\n</system-reminder>\n|\x01|\Z)"
)
_GEMINI = re.compile(
    rb"--- Context from: ([^\n\x01]+) ---\n([^\x01]*?)\n--- End of Context from: \1 ---"
)
_CODEX = (
    re.compile(
        rb"AGENTS\.md instructions[^\x01<]{0,4200}<INSTRUCTIONS>\n([^\x01]*)\n</INSTRUCTIONS>"
    ),
    re.compile(rb"\x01<user_instructions>\n([^\x01]*)\n</user_instructions>"),
    re.compile(rb"\x01agents_md\x01: ?\{[^{}]{0,4200}?\x01text\x01: ?\x01([^\x01]*)"),
    re.compile(
        rb"instructions(?:(?<=\x01user_instructions)|(?<=\x01instructions))\x01: ?\x01([^\x01]*)"
    ),
)
_CODEX_PROJECT_PART = b"\n\n--- project-doc ---\n\n"
_NAMES = re.compile(r"(?i)(claude|agents|gemini)(\.\w+)?\.md")


def own_files(env: Environment) -> list[Path]:
    folders = (folder for name in NAMES for folder in adapter(name).data_folders(env))
    return [file for folder in folders for pattern in _FILES for file in folder.glob(pattern)]


def looks_like_instructions(path: str) -> bool:
    """Whether a path outside the project looks like instructions, memory or an import of them."""
    return bool(_NAMES.fullmatch(os.path.basename(path))) or (
        path.endswith(".md") and any(f"/.{name}/" in path for name in NAMES)
    )


def own_instructions(
    text: bytes, is_shared: Callable[[str], bool], shared_text: bytes
) -> Iterator[tuple[int, int]]:
    """Find the instructions' spans in an unescaped transcript, with `\\x01` around its strings.

    `is_shared` says whether a file travels with the project. `shared_text` is the project's own
    AGENTS.md: Codex names no file, and marks no boundary when it has read only one.
    """
    for match in _CLAUDE.finditer(text):
        path = os.fsdecode(match[1])
        if (match[2] or looks_like_instructions(path)) and not is_shared(path):
            yield match.span(3)
    for match in _GEMINI.finditer(text):
        if not is_shared(os.fsdecode(match[1])):
            yield match.span(2)
    for match in (each for pattern in _CODEX for each in pattern.finditer(text)):
        own, boundary, _ = match[1].partition(_CODEX_PROJECT_PART)
        is_codex = match.re is not _CODEX[-1] or _is_in_codex_header(text, match.start())
        if is_codex and (boundary or own.strip() != shared_text.strip()):
            yield match.start(1), match.start(1) + len(own)


def _is_in_codex_header(text: bytes, at: int) -> bool:
    """Whether `at` is in a Codex header record. Tools have `instructions` arguments too."""
    record = text.rfind(b"\n{\x01", 0, at) + 1
    return bool(re.search(rb"\x01(session_meta|turn_context)\x01", text[record : record + 200]))
