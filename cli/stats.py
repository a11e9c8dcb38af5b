"""The `stats` command. Each subject is a key of its JSON, and a section of its text."""

from collections.abc import Iterator, Sequence

import click

from turntree.core.api.usage import disk_usage, disk_usage_everywhere, usage_report
from turntree.core.model.records import short
from turntree.core.model.usage import (
    DiskUsage,
    Usage,
    UsageReport,
    describe_usage,
    guarded_over_budget,
    over_budget,
)
from turntree.core.text import byte_size, clip, legible_name

from . import output
from .common import current_project
from .output import JsonCommand, paint

PROJECTS = ("STORE", "BUDGET", "GUARDED", "CONVERSATIONS", "CHECKPOINTS", "PROJECT")
COLUMNS = ("CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST")
SHOWN = 10


@click.command(cls=JsonCommand)
@click.option("--all", "everywhere", is_flag=True, help="Include every project.")
def stats(everywhere: bool) -> None:
    """Show this project's disk use, tokens and cost."""
    project = current_project()
    disk = disk_usage(project)
    projects = disk_usage_everywhere(project) if everywhere else None
    used = usage_report(project, everywhere=everywhere)
    report = {"disk": disk, "usage": used} | ({} if projects is None else {"projects": projects})
    output.result(report, lambda: [*_disk(disk), *_projects(projects or []), *_tokens(used)])


def _disk(usage: DiskUsage) -> Iterator[str]:
    yield paint(legible_name(usage.root), bold=True)
    rows = [(f"  {paint(name, dim=True)}", words) for name, words in describe_usage(usage)]
    yield from output.table(rows)
    if usage.store_bytes > usage.budget_bytes:
        yield paint(over_budget(usage.store_bytes, usage.budget_bytes), "yellow")
    if usage.guarded_bytes > usage.guarded_budget_bytes:
        yield paint(guarded_over_budget(usage.guarded_bytes, usage.guarded_budget_bytes), "yellow")


def _projects(projects: list[DiskUsage]) -> list[str]:
    rows = [
        (
            *map(byte_size, (each.store_bytes, each.budget_bytes, each.guarded_bytes)),
            byte_size(each.transcript_bytes),
            f"{each.checkpoints:,}",
            legible_name(each.root),
        )
        for each in projects
    ]
    return ["", *output.table(rows, PROJECTS)] if rows else []


def _tokens(report: UsageReport) -> Iterator[str]:
    if not report.total.calls:
        return
    rows: list[Sequence[str]] = [_row("Total", report.total)]
    groups = {
        "DAY": report.by_day[-SHOWN:],
        "MODEL": report.by_model[:SHOWN],
        "SESSION": report.by_session[:SHOWN],
        "PROJECT": report.by_project[:SHOWN] if len(report.by_project) > 1 else [],
    }
    for heading, found in groups.items():
        if found:
            rows += [[""] * 7, [paint(heading, dim=True), *[""] * 6]]
            rows += [_row(_name(heading, each), each) for each in found]
    yield ""
    yield from output.table(rows, ("USAGE", *COLUMNS))
    if report.total.estimated:
        yield "\n~ is an estimate from list prices."
    if max(map(len, (report.by_day, report.by_model, report.by_session))) > SHOWN:
        yield f"Each list shows {SHOWN}; --json has all."


def _name(heading: str, usage: Usage) -> str:
    if heading == "SESSION":
        return clip(f"{short(usage.key)} {usage.title}", 28)
    return legible_name(usage.key)


def _row(name: str, usage: Usage) -> list[str]:
    used = usage.tokens
    counts = usage.calls, used.input, used.output, used.cache_read, used.cache_write
    return [name, *(f"{count:,}" for count in counts), usage.cost]
