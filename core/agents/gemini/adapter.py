from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ...model.agents import TITLES
from ..base import (
    Environment,
    Fork,
    HookEvent,
    Provenance,
    Purpose,
    SavedTranscript,
    SettingsEdit,
    TranscriptParser,
)
from ..command_line import Launch
from ..driving import Dialogue, Turn
from ..hook_settings import SettingsFileAdapter
from . import folders, history, hooks
from .dialogue import GeminiDialogue
from .fork import write_fork
from .launch import launch
from .transcript import GeminiParser


class GeminiCli(SettingsFileAdapter):
    name = "gemini"
    prompt_event = "BeforeAgent"
    title = TITLES[name]
    package = "@google/gemini-cli"
    oldest = "0.39.0"
    settings = hooks.SETTINGS
    purposes = {
        Purpose.READ: ("read_file", "read_many_files"),
        Purpose.WRITE: ("write_file",),
        Purpose.EDIT: ("replace",),
        Purpose.COMMAND: ("run_shell_command",),
        Purpose.SEARCH: ("glob", "grep_search", "search_file_content", "google_web_search"),
        Purpose.DECISION: ("write_todos",),
    }

    def data_folders(self, env: Environment) -> list[Path]:
        return [folders.gemini_home(env)]

    def launch(
        self, program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
    ) -> Launch:
        return launch(program, arguments, env, hook)

    def drive(self, program: Path, turn: Turn, env: Environment, cwd: Path, hook: str) -> Dialogue:
        return GeminiDialogue(program, turn, env, cwd, hook)

    def settings_file(self, env: Environment) -> Path:
        return folders.settings_file(env)

    def setup_notes(self, env: Environment) -> tuple[str, ...]:
        return ("Gemini CLI runs hooks only in folders that you trust.",)

    def plan_setup(self, env: Environment, hook: str | None) -> SettingsEdit:
        edit, extension = super().plan_setup(env, hook), folders.extension_folder(env)
        return replace(edit, leftovers=(extension,)) if extension.is_dir() and not hook else edit

    def parse_hook(self, payload: bytes) -> HookEvent | None:
        return hooks.parse_hook(payload)

    def parser(self, side_file: str | None, read: Callable[[str], bytes]) -> TranscriptParser:
        return GeminiParser(side_file and side_file.removesuffix(".jsonl"))

    def side_files(self, transcript: Path) -> dict[str, Path]:
        return folders.subagent_files(transcript)

    def past_transcripts(self, env: Environment) -> list[Path]:
        return history.sessions(env)

    def provenance(self, transcript: Path) -> Provenance | None:
        return history.provenance(transcript)

    def open_past(self, transcript: Path) -> BinaryIO:
        return history.open_as_lines(transcript)

    def fork(self, saved: SavedTranscript, directory: Path, env: Environment) -> Fork:
        native_id, path = write_fork(saved, directory, env)
        return Fork(native_id, path, self.resume_arguments(native_id))

    def resume_arguments(self, native_id: str) -> tuple[str, ...]:
        return ("--resume", native_id)


ADAPTER = GeminiCli()
