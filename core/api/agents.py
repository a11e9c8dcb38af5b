"""Starting the user's own agent with hooks, or installing the hooks in its settings."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..agents.base import SettingsEdit
from ..agents.command_line import Launch, LaunchContext
from ..agents.files import apply_edit
from ..agents.hook_settings import hook_command
from ..agents.launch_flags import noting_flags
from ..agents.registry import adapter
from ..agents.releases import prepare_for_release, release_of, too_old
from ..db.folders import off_limits
from ..features.doctor.requests import NoteLaunch, TakeLaunchNotice
from ..model.config import Config, load_config
from ..model.errors import AgentError, TurntreeError
from ..model.home import Home
from ..model.reports import OnProgress
from ..workspace.roots import check_root, find_root
from .access import access
from .project import Project
from .timeline import working_files

__all__ = ["SettingsEdit", "apply_edit"]


def find_agent(name: str, config: Config) -> Path:
    configured = config.agents.get(name)
    return adapter(name).find(os.environ, configured.program if configured else None)


def prepare_launch(name: str, arguments: Sequence[str], progress: OnProgress) -> Launch:
    """Build the command that runs an agent with recording, and take the first snapshot."""
    home, cwd = Home.default(), Path.cwd()
    config = load_config(home)
    program = find_agent(name, config)
    check_root(find_root(cwd, ()), config.recording)
    env = dict(os.environ) | noting_flags(adapter(name), arguments, cwd)
    # Some agents trust PWD, and a stale value would send them from a fork to the original.
    if os.path.realpath(env.get("PWD", cwd)) != str(cwd):
        env["PWD"] = str(cwd)
    notes = prepare_for_release(adapter(name), program, env)
    context = LaunchContext(program, env, cwd, hook_command(name, home, config))
    launch = adapter(name).launch(context, arguments)
    launch = replace(launch, warnings=(*notes, *launch.warnings))
    try:
        project = Project(cwd)
        if barred := off_limits(access(project).reader, access(project).folder):
            launch = adapter(name).keep_out(launch, barred)
        working_files(project, progress)
        access(project).call(NoteLaunch(agent=name, pid=os.getpid()))
        notice = access(project).call(TakeLaunchNotice())
    except TurntreeError as error:
        # The agent must start even if turntree cannot record it.
        warning = f"This session may go unrecorded. {error.message} {error.hint or ''}".strip()
        return replace(launch, warnings=(*launch.warnings, warning))
    return replace(launch, warnings=(*launch.warnings, *notice))


def hook_settings(name: str) -> str:
    home = Home.default()
    return adapter(name).hook_settings(hook_command(name, home, load_config(home)))


def plan_setup(name: str, *, remove: bool) -> SettingsEdit:
    if remove:
        return adapter(name).plan_setup(os.environ, None)
    home = Home.default()
    config = load_config(home)
    edit = adapter(name).plan_setup(os.environ, hook_command(name, home, config))
    try:
        program = find_agent(name, config)
    except AgentError:
        return edit  # the agent may be installed later
    # A release that does not know one of the hooks may ignore the user's other settings too.
    if error := too_old(adapter(name), release_of(adapter(name), program, os.environ)):
        raise error
    return edit


def trust_hooks(name: str) -> None:
    """Approve the installed hooks on the user's behalf, if the agent requires approval."""
    if adapter(name).asks_for_trust:
        adapter(name).trust_hooks(find_agent(name, load_config(Home.default())), os.environ)


def awaited_trust(name: str) -> str | None:
    """What the user still has to do before the installed hooks will run."""
    agent = adapter(name)
    if not agent.asks_for_trust:
        return None
    advice = f"Answer its question when it next starts, or run `turntree setup {name} --trust`."
    try:
        if not agent.distrusts_hooks(find_agent(name, load_config(Home.default())), os.environ):
            return None
    except AgentError as error:
        return f"{error.message} It runs hooks only once you approve them. {advice}"
    return f"{agent.title} does not run the hooks until you approve them. {advice}"
