"""The user's agents, and whether their hooks reach us."""

import os
import shlex
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

from ..agents.base import Adapter
from ..agents.files import apply_edit
from ..agents.hook_command import hook_command
from ..config import Config
from ..errors import AgentError
from ..home import Home
from ..model import Conversation
from ..storage.reader import Reader
from .findings import Finding, Repair, Verdict

TRANSCRIPTS_READ = 50


def check_agent(
    agent: Adapter, home: Home, config: Config, root: Path, reader: Reader | None, repair: Repair
) -> Iterator[Finding]:
    """`reader` is None where the database cannot be used."""
    name, configured = agent.name, config.agents.get(agent.name)
    try:
        program = agent.find(os.environ, configured.program if configured else None)
    except AgentError:
        if configured and configured.program:
            raise
        program = None
    if program:
        yield Finding(name, Verdict.OK, f"{agent.version(program, os.environ)}, at {program}.")
    installed = agent.installed_hook(os.environ)
    if installed is None:
        advice = f"Only `turntree {name}` is recorded. `turntree setup {name}` adds plain `{name}`."
        yield Finding(name, Verdict.OK, advice if program else "Not installed.")
        return
    wanted = hook_command(name, home, config)
    edit, setup = agent.plan_setup(os.environ, wanted), f"turntree setup {name}"
    yield from (Finding(name, Verdict.NOTE, note) for note in edit.notes)
    if installed != wanted or edit.before != edit.after:
        if repair is not Repair.FULLY:
            message = f"The hooks in {edit.path} {_what_is_stale(installed)}."
            yield Finding(name, Verdict.PROBLEM, message, fix=f"Do as `{setup}` does.")
            return
        apply_edit(edit)
        yield Finding(name, Verdict.REPAIRED, f"Brought the hooks in {edit.path} up to date.")
    if program and agent.distrusts_hooks(program, os.environ):
        message = f"{agent.title} does not run the hooks until you approve them."
        yield Finding(name, Verdict.PROBLEM, message, f"Run `{setup} --trust`.")
    elif reader and (missed := _unrecorded(agent, reader, root, edit.path.stat().st_mtime)):
        yield Finding(
            name,
            Verdict.PROBLEM,
            f"The hooks are installed, but did not fire for its latest session here ({missed}).",
            "Restart the agent, and check that no setting or flag turns its hooks off.",
        )
    else:
        yield Finding(name, Verdict.OK, f"Hooks are installed in {edit.path}.")


def _what_is_stale(command: str) -> str:
    try:
        program, *arguments = shlex.split(command, comments=True)
    except ValueError:
        return "have been edited"
    script = [word for word in arguments if word.endswith(".py")]
    gone = [path for path in (program, *script) if not os.path.exists(path)]
    return f"run {gone[0]}, which is gone" if gone else "are from another installation or setting"


def _unrecorded(agent: Adapter, reader: Reader, root: Path, installed_at: float) -> str | None:
    """The agent's latest transcript for this project, if it is recent and we know nothing of it."""
    erased = reader.value("SELECT max(erased_at) FROM cleanups")  # as a deleted session would be
    since = max(installed_at, datetime.fromisoformat(erased).timestamp() if erased else 0)
    dated = [(path.stat().st_mtime, path) for path in agent.past_transcripts(os.environ)]
    recent = (path for changed, path in sorted(dated, reverse=True) if changed > since)
    for path in islice(recent, TRANSCRIPTS_READ):
        whose = agent.provenance(path)
        if whose and whose.cwd and not whose.side_file and whose.cwd.is_relative_to(root):
            known = reader.first(Conversation, "native_id = ?", whose.native_id)
            return None if known else str(path)
    return None
