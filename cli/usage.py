"""Tokens and cost, for `stats`."""

from collections.abc import Iterator, Sequence

from turntree.core.api.past import UsageReport
from turntree.core.db.usage import Usage
from turntree.core.model.records import short
from turntree.core.text import clip, legible_name

from . import output

COLUMNS = ("CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST")
SHOWN = 10


def describe_report(report: UsageReport) -> Iterator[str]:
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
            rows += [[""] * 7, [output.paint(heading, dim=True), *[""] * 6]]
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
