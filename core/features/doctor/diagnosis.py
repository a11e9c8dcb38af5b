"""Running all of `doctor`'s checks. It takes a folder, as opening a project needs a database."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ...agents.registry import adapter
from ...db.reader import Reader
from ...model.agents import NAMES
from ...model.config import PROJECT_FILE, Config, load_config
from ...model.errors import ConfigError, TurntreeError, describe
from ...model.findings import Diagnosis, Finding, Repair, Verdict
from ...model.home import Home
from ...model.reports import OnProgress
from ...protocol.client import Client, daemon_pid
from ...workspace.roots import find_root, root_for
from .agents import check_agent
from .installation import check_data_folder, check_database
from .requests import Diagnose


def diagnose(
    directory: Path, home: Home, repair: Repair, progress: OnProgress = lambda _: None
) -> Diagnosis:
    findings = _run("data folder", partial(check_data_folder, home, repair))
    database = _run("database", partial(check_database, home, repair))
    reader = Reader(home.database) if Diagnosis.of(database).ok else None
    root = root_for(reader, directory.resolve()) if reader else find_root(directory, ())
    try:
        config = load_config(home, root)
        files = [str(path) for path in (home.config, root / PROJECT_FILE) if path.exists()]
        settings = Finding("configuration", Verdict.OK, f"{' and '.join(files) or 'The defaults'}.")
    except ConfigError as error:
        config, settings = Config(), Finding.of("configuration", error)
    findings += [settings, *database]
    if reader:
        findings += _run("daemon", partial(_ask_daemon, home, root, repair, progress))
    if settings.verdict is Verdict.PROBLEM:  # hooks would be checked with a wrong deadline
        return Diagnosis.of(findings)

    def agent(name: str) -> list[Finding]:
        return _run(name, partial(check_agent, adapter(name), home, config, root, reader, repair))

    with ThreadPoolExecutor(len(NAMES)) as pool:  # each version check can take a second
        findings += [finding for found in pool.map(agent, NAMES) for finding in found]
    return Diagnosis.of(findings)


def _run(check: str, examine: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Run one check. An error becomes a finding, so that the other checks still run."""
    findings: list[Finding] = []
    try:
        findings.extend(examine())
    except TurntreeError as error:
        findings.append(Finding.of(check, error))
    except OSError as error:
        findings.append(Finding(check, Verdict.PROBLEM, describe(error)))
    return findings


def _ask_daemon(home: Home, root: Path, repair: Repair, progress: OnProgress) -> list[Finding]:
    daemon_pid(home)  # detects a frozen daemon sooner than a call would
    return Client(home).call(Diagnose(repair), root, progress)
