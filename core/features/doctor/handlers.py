"""Whether recording works: the app's health check, and the daemon's part of `doctor`."""

import asyncio
import os
from collections.abc import AsyncIterator
from datetime import UTC, datetime

import psutil
from msgspec.structs import replace

from ...db.folders import open_gaps
from ...model.errors import TurntreeError, describe
from ...model.findings import Finding, Verdict
from ...model.reports import Health
from ...processes import identify
from ...protocol.requests import Call, Routes
from ..cleanup.packing import Packer
from . import project_checks as checks
from .lost_stores import check_lost_stores
from .requests import CheckHealth, Diagnose, NoteLaunch
from .store_repair import check_store
from .unrecorded import AgentLaunch, save_launch

POLL_SECONDS = 0.1

routes = Routes[Packer]()


@Diagnose.handler(routes)
async def diagnose(packer: Packer, request: Diagnose, call: Call) -> list[Finding]:
    engine = packer.engine
    findings = [Finding("daemon", Verdict.OK, f"Running, as process {os.getpid()}.")]

    async def run(check: str, examination: AsyncIterator[Finding]) -> None:
        try:
            async for finding in examination:
                findings.append(finding)
        except TurntreeError as error:
            findings.append(Finding.of(check, error))
        except OSError as error:
            findings.append(Finding(check, Verdict.PROBLEM, describe(error)))

    await run("store", check_lost_stores(engine, call.root, request.repair))
    if worker := await engine.folders.known(call.root):
        examination = check_store(packer, worker, request.repair, call.progress)
        await engine.clean(worker.project, lambda: run("store", examination))
        await run("watcher", checks.check_folder(worker, call.progress))
        await run("budget", checks.check_budget(packer, worker.project))
        transcripts = checks.check_transcripts(engine.reader, worker.project)
        findings += await asyncio.to_thread(list, transcripts)
    else:
        await run("store", checks.check_unknown(engine, call.root))
    return [*findings, *checks.check_gaps(engine, worker.id if worker else None)]


@CheckHealth.handler(routes)
async def check_health(packer: Packer, _: CheckHealth, call: Call) -> Health:
    engine = packer.engine
    await engine.gaps.collect()
    problems = engine.gaps.unwritten()
    if (worker := await engine.folders.known(call.root)) is None:
        return Health(daemon_running=True, problems=tuple(problems))
    problems += [gap.cause for gap in open_gaps(engine.reader, worker.id)]
    if error := worker.config_error:
        problems.append(error.message)
    agents = sum(not each.gone for each in engine.conversations.all(worker.id))
    disk = await packer.health(worker.project)
    problems += [problem for problem in disk.problems if problem not in problems]
    return replace(disk, agents_open=agents, problems=tuple(problems))


@NoteLaunch.handler(routes)
async def note_launch(packer: Packer, request: NoteLaunch, call: Call) -> None:
    engine, folder = packer.engine, (await packer.engine.folders.open(call.root)).id
    started = AgentLaunch(request.agent, datetime.now(UTC))
    try:
        process = identify(psutil.Process(request.pid))
    except psutil.Error:
        return  # the process is in another container, so its exit cannot be observed

    def prompted() -> bool:
        ours = (each for each in engine.conversations.all(folder) if each.agent == request.agent)
        return any(each.progress.began > started.at for each in ours)

    async def follow() -> None:
        """Record when the launch ends, as later plain starts are not expected to be recorded."""
        try:
            save_launch(engine.home, folder, started)
            while process.alive() and not prompted():
                await asyncio.sleep(POLL_SECONDS)
        finally:
            if engine.home.path.exists():
                save_launch(engine.home, folder, replace(started, until=datetime.now(UTC)))

    engine.spawn(follow())
