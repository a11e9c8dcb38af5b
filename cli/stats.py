"""The `stats` command. Each subject is a key of its JSON, and a section of its text."""

from collections.abc import Iterator

import click

from turntree.core.api import past, upkeep
from turntree.core.features.cleanup.usage import DiskUsage, over_budget
from turntree.core.text import byte_size, legible_name

from . import output
from .common import current_project
from .output import paint
from .usage import describe_report

PROJECTS = ("STORE", "BUDGET", "CONVERSATIONS", "CHECKPOINTS", "PROJECT")


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Take in every project.")
@output.json_option
def stats(everywhere: bool) -> None:
    """Show this project's disk use, tokens and cost."""
    project = current_project()
    disk = upkeep.usage(project)
    projects = upkeep.usage_everywhere(project) if everywhere else None
    used = past.usage_report(project, everywhere=everywhere)
    report = {"disk": disk, "usage": used} | ({} if projects is None else {"projects": projects})
    output.result(
        report, lambda: [*_disk(disk), *_projects(projects or []), *describe_report(used)]
    )


def _disk(usage: DiskUsage) -> Iterator[str]:
    yield paint(legible_name(usage.root), bold=True)
    rows = [(f"  {paint(name, dim=True)}", words) for name, words in upkeep.describe_usage(usage)]
    yield from output.table(rows)
    if usage.store_bytes > usage.budget_bytes:
        yield paint(over_budget(usage.store_bytes, usage.budget_bytes), "yellow")


def _projects(projects: list[DiskUsage]) -> list[str]:
    rows = [
        (
            *map(byte_size, (each.store_bytes, each.budget_bytes, each.transcript_bytes)),
            f"{each.checkpoints:,}",
            legible_name(each.root),
        )
        for each in projects
    ]
    return ["", *output.table(rows, PROJECTS)] if rows else []
