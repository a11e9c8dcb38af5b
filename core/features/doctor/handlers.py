"""Whether recording works: the app's health check, and the daemon's part of `doctor`."""

import asyncio
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import psutil
from msgspec.structs import replace

from ...db.activity import open_agents
from ...db.folders import open_gaps
from ...engine.engine import Engine
from ...model.errors import TurntreeError, describe
from ...model.findings import Finding, Verdict
from ...model.guarded import Protection
from ...model.reports import Health
from ...model.status import FolderStatus
from ...processes import identify
from ...protocol.requests import Call, Routes
from ..cleanup.packing import Packer
from ..protection.measuring import Protections, measure_afresh
from ..protection.notice import take_notice
from . import project_checks as checks
from .guard_repair import CHECK as GUARD_STORE
from .guard_repair import check_guard_store
from .lost_stores import check_lost_stores
from .protection_checks import check_protection
from .requests import CheckHealth, Diagnose, NoteLaunch, ReadStatus, TakeLaunchNotice
from .store_repair import check_store
from .unrecorded import AgentLaunch, save_launch

POLL_SECONDS = 0.1


@dataclass
class Services:
    engine: Engine
    packer: Packer
    protections: Protections


routes = Routes[Services]()


@Diagnose.handler(routes)
async def diagnose(services: Services, request: Diagnose, call: Call) -> list[Finding]:
    engine, packer = services.engine, services.packer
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
        guarded = check_guard_store(engine, worker, request.repair)
        await engine.clean(worker.project, lambda: run(GUARD_STORE, guarded))
        may_look = not any(each.check == GUARD_STORE and each.fix for each in findings)
        if may_look:  # a look would start a damaged store again, and leave nothing to repair
            await run("watcher", checks.check_folder(worker, call.progress))
        await run("budget", checks.check_budget(packer, worker.project))
        transcripts = checks.check_transcripts(engine.reader, worker.project)
        findings += await asyncio.to_thread(list, transcripts)
    else:
        await run("store", checks.check_unknown(engine, call.root))
        may_look = findings[-1].verdict is Verdict.OK  # or else the folder cannot be recorded
    if may_look:
        await run("guarded", check_protection(engine, call.root, call.progress))
    return [*findings, *checks.check_gaps(engine, worker.id if worker else None)]


@CheckHealth.handler(routes)
async def check_health(services: Services, _: CheckHealth, call: Call) -> Health:
    health = await _health(services.packer, call.root)
    return replace(health, protection=await services.protections.latest(call.root))


@ReadStatus.handler(routes)
async def read_status(services: Services, request: ReadStatus, call: Call) -> FolderStatus:
    engine = services.engine
    if request.look:
        protection: Protection | None = await measure_afresh(engine, call.root, call.progress)
    else:
        protection = await services.protections.latest(call.root)
    worker = await engine.folders.known(call.root)
    visiting = {c.session for c in engine.conversations.all() if worker and c.current == worker.id}
    everywhere = await asyncio.to_thread(open_agents, engine.reader)
    agents = [a for a in everywhere if a.root == str(call.root) or a.session in visiting]
    return FolderStatus(
        root=str(call.root),
        recording=bool(agents),
        agents=tuple(agents),
        problems=(await _health(services.packer, call.root)).problems,
        protection=protection,
    )


@TakeLaunchNotice.handler(routes)
async def take_launch_notice(services: Services, _: TakeLaunchNotice, call: Call) -> list[str]:
    return await take_notice(services.engine, await services.engine.folders.open(call.root))


async def _health(packer: Packer, root: Path) -> Health:
    engine = packer.engine
    await engine.gaps.collect()
    problems = engine.gaps.unwritten()
    if (worker := await engine.folders.known(root)) is None:
        return Health(daemon_running=True, problems=tuple(problems))
    problems += [gap.cause for gap in open_gaps(engine.reader, worker.id)]
    if error := worker.config_error:
        problems.append(error.message)
    agents = sum(not each.gone for each in engine.conversations.all(worker.id))
    disk = await packer.health(worker.project)
    problems += [problem for problem in disk.problems if problem not in problems]
    return replace(disk, agents_open=agents, problems=tuple(problems))


@NoteLaunch.handler(routes)
async def note_launch(services: Services, request: NoteLaunch, call: Call) -> None:
    engine, folder = services.engine, (await services.engine.folders.open(call.root)).id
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
