"""The daemon's part of `doctor`: one project's store, watcher and recording."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator

from ...db import transcripts
from ...db.reader import Reader
from ...model.errors import StoreError, TurntreeError
from ...model.failures import describe
from ...model.findings import Finding, Repair, Verdict
from ...model.records import Conversation, Gap, short
from ...text import byte_size, plural
from ...workspace.roots import check_root
from ..methods import Call, method
from ..station import Station
from ..upkeep.mending import check_store
from ..upkeep.orphans import check_orphans

GAPS_NAMED = 5


@method
async def diagnose(call: Call, repair: Repair) -> list[Finding]:
    daemon = call.daemon
    findings = [Finding("daemon", Verdict.OK, f"Running, as process {os.getpid()}.")]

    async def run(check: str, examination: AsyncIterator[Finding]) -> None:
        try:
            async for finding in examination:
                findings.append(finding)
        except TurntreeError as error:
            findings.append(Finding.of(check, error))
        except OSError as error:
            findings.append(Finding(check, Verdict.PROBLEM, describe(error)))

    try:
        await daemon.open()
        await daemon.settle(call.root)
    except TurntreeError as error:
        return [*findings, Finding.of("database", error)]
    await run("store", check_orphans(daemon, call.root, repair))
    if folder := await daemon.stations.known(call.root):
        await run("store", check_store(daemon, folder, repair, call.progress))
        await run("watcher", _check_folder(call, folder.id))
        await run("budget", _check_budget(call, folder.project))
        findings += await asyncio.to_thread(list, _transcripts(daemon.reader, folder.project))
    else:
        await run("store", _check_unknown(call))
    return [*findings, *_gaps(call, folder.id if folder else None)]


async def _check_unknown(call: Call) -> AsyncIterator[Finding]:
    try:
        check_root(call.root, call.daemon.config.recording)
    except TurntreeError as error:
        yield Finding("store", Verdict.NOTE, error.message, error.hint)
    else:
        yield Finding("store", Verdict.OK, f"Nothing has been recorded in {call.root} yet.")


async def _check_folder(call: Call, folder: str) -> AsyncIterator[Finding]:
    station: Station = await call.daemon.stations.of(folder)
    async with station.lock:
        skipped = (await station.look(progress=call.progress)).skipped
        watching = await asyncio.to_thread(lambda: station.workspace.watching)
    if watching == "inotify":
        yield Finding("watcher", Verdict.OK, "inotify reports each change.")
    else:
        yield Finding("watcher", Verdict.NOTE, f"Each checkpoint is a {watching}, which is slower.")
    if skipped:
        first = f"{skipped[0].path} ({skipped[0].reason})"
        message = f"Not recorded: {plural(len(skipped), 'path')}, such as {first}."
        yield Finding("coverage", Verdict.NOTE, message, "`turntree checkpoint` lists them.")


async def _check_budget(call: Call, project: str) -> AsyncIterator[Finding]:
    await call.daemon.upkeep.size(project, afresh=True)
    health = await call.daemon.upkeep.health(project)
    if health.budget_bytes:  # a mistake in the configuration is reported there
        used = f"{byte_size(health.store_bytes)} of {byte_size(health.budget_bytes)} used."
        if health.problems:
            yield Finding("budget", Verdict.PROBLEM, health.problems[0])
        elif health.store_bytes > health.budget_bytes:
            yield Finding("budget", Verdict.NOTE, used, "`turntree gc` packs and thins it now.")
        else:
            yield Finding("budget", Verdict.OK, used)


def _transcripts(reader: Reader, project: str) -> Iterator[Finding]:
    where = "session IN (SELECT id FROM sessions WHERE project = ?)"
    conversations, sound = reader.where(Conversation, where, project), True
    for each in conversations:
        session = f"Session {short(each.session)}"
        if each.damaged:
            message = f"{session} has {plural(each.damaged, 'record')} that cannot be read."
            yield Finding("transcripts", Verdict.NOTE, message, "They are kept as they were.")
        try:
            for file in (transcripts.MAIN_FILE, *transcripts.side_files(reader, each.id)):
                for _ in transcripts.pieces(reader, each.id, file):
                    pass
        except StoreError as error:
            sound = False
            hint = f"Its files still restore, with --files. The agent's own copy was {each.path}."
            yield Finding("transcripts", Verdict.PROBLEM, f"{session}: {error.message}", hint)
    if sound:
        yield Finding("transcripts", Verdict.OK, f"{len(conversations):,} stored, and all whole.")


def _gaps(call: Call, folder: str | None) -> Iterator[Finding]:
    daemon = call.daemon
    for cause in daemon.gaps.unwritten():
        yield Finding("recording", Verdict.PROBLEM, f"Checkpoints are being missed: {cause}")
    gaps = daemon.reader.where(Gap, "folder IS ? OR folder IS NULL ORDER BY at DESC", folder)
    for number, gap in enumerate(gaps):
        message = f"Gap at {gap.at[:19].replace('T', ' ')} UTC"
        if gap.folder and not gap.checkpoint:
            hint = "The next checkpoint closes it, and `turntree checkpoint` takes one."
            yield Finding("recording", Verdict.PROBLEM, f"{message}: {gap.cause}", hint)
        elif number < GAPS_NAMED:
            place = f"before {short(gap.checkpoint)}" if gap.checkpoint else "in no known project"
            yield Finding("recording", Verdict.NOTE, f"{message}, {place}: {gap.cause}")
    if len(gaps) > GAPS_NAMED:
        yield Finding("recording", Verdict.NOTE, f"{len(gaps):,} gaps in all; the log marks them.")
    elif not (gaps or daemon.gaps.unwritten()):
        yield Finding("recording", Verdict.OK, "No gaps.")
