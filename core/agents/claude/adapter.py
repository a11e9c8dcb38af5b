from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from ...model.agents import TITLES
from ...model.records import Method
from ..base import (
    Environment,
    Fork,
    HookEvent,
    Provenance,
    Purpose,
    SavedTranscript,
    TranscriptParser,
)
from ..command_line import Launch
from ..driving import Dialogue, Turn
from ..hook_settings import SettingsFileAdapter, our_hooks
from ..releases import Release, release_of
from . import folders, hooks, replies, status
from .dialogue import ClaudeDialogue, sdk_program, sdk_python
from .fork import write_fork
from .launch import keep_out, launch
from .transcript import ClaudeParser


class ClaudeCode(SettingsFileAdapter):
    name = "claude"
    title = TITLES[name]
    package = "@anthropic-ai/claude-code"
    oldest = hooks.OLDEST
    install_folders = (".claude/local",)
    obeys_hooks = True
    settings = hooks.SETTINGS
    purposes = {
        Purpose.READ: ("Read", "NotebookRead"),
        Purpose.WRITE: ("Write",),
        Purpose.EDIT: ("Edit", "MultiEdit", "NotebookEdit"),
        Purpose.COMMAND: ("Bash", "PowerShell"),
        Purpose.SEARCH: ("Glob", "Grep", "WebSearch"),
        Purpose.DECISION: ("TodoWrite", "TaskCreate", "ExitPlanMode"),
    }

    def data_folders(self, env: Environment) -> list[Path]:
        return [folders.config_folder(env)]

    def launch(
        self, program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
    ) -> Launch:
        return launch(program, release_of(self, program, env), arguments, env, cwd, hook)

    def keep_out(self, launch: Launch, folders: Sequence[Path]) -> Launch:
        return keep_out(launch, folders)

    def find_for(self, method: Method, env: Environment, configured: str | None) -> Path:
        return sdk_python() if method is Method.API else self.find(env, configured)

    def program_behind(self, method: Method, program: Path) -> Path:
        return sdk_program() if method is Method.API else program

    def drive(self, program: Path, turn: Turn, env: Environment, cwd: Path, hook: str) -> Dialogue:
        claude = self.program_behind(turn.method, program)
        release = Release() if turn.checking else release_of(self, claude, env)
        return ClaudeDialogue(program, release, turn, env, cwd, hook)

    def stop_reply(self, event: HookEvent, reason: str) -> bytes | None:
        return replies.stop_reply(event, reason)

    def steer_reply(self, event: HookEvent, text: str) -> bytes | None:
        return replies.steer_reply(event, text)

    def in_one_reply(self, transcript: Path, first: str, second: str) -> bool | None:
        return replies.in_one_reply(transcript, first, second)

    def has_written_turn(self, transcript: Path, start: int, last_call: str | None) -> bool:
        return replies.has_written(transcript, start, last_call or '"user"')

    def idle_since(self, native_id: str, transcript: Path, pid: int) -> datetime | None:
        return status.idle_since(native_id, transcript, pid)

    def shows_work_only_on_screen(self, transcript: Path, pid: int) -> bool:
        return status.shows_work_only_on_screen(transcript, pid)

    def settings_file(self, env: Environment) -> Path:
        return folders.settings_file(env)

    def setup_notes(self, env: Environment) -> tuple[str, ...]:
        path = self.settings_file(env)
        note = f"disableAllHooks is set in {path}, so nothing is recorded until it is removed."
        return (note,) if self.settings.load(path).get("disableAllHooks") else ()

    def harm_of_setup(self, env: Environment) -> str | None:
        events = our_hooks(self.settings.load(self.settings_file(env)))
        harm = "can make an earlier Claude Code ignore that whole file, with your deny rules"
        return harm if events.keys() & hooks.ADDED_IN else None

    def parse_hook(self, payload: bytes) -> HookEvent | None:
        return hooks.parse_hook(payload)

    def parser(self, side_file: str | None, read: Callable[[str], bytes]) -> TranscriptParser:
        return ClaudeParser(side_file, read)

    def side_files(self, transcript: Path) -> dict[str, Path]:
        return folders.side_files(transcript)

    def past_transcripts(self, env: Environment) -> list[Path]:
        return sorted(folders.config_folder(env).glob("projects/*/*.jsonl"))

    def provenance(self, transcript: Path) -> Provenance | None:
        return folders.provenance(transcript)

    def fork(self, saved: SavedTranscript, directory: Path, env: Environment) -> Fork:
        path = write_fork(saved, directory, env)
        return Fork(path.stem, path, self.resume_arguments(path.stem))

    def resume_arguments(self, native_id: str) -> tuple[str, ...]:
        return ("--resume", native_id)


ADAPTER = ClaudeCode()
