"""The report on one run, or on all of a session's, laid out for a pager."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from rich.style import Style

from turntree.core.api.context import Overview, latest_last, tool_counts
from turntree.core.model.context import RunContext, RunStatus
from turntree.core.text import byte_size, cost, duration, legible, legible_name, one_line, plural

from ...base import formats, glyphs
from ...widgets import charts
from ...widgets.lines import BOLD
from ...widgets.pager import Block, Canvas, Row, Source, Stop
from ...widgets.pager.spans import breaks, spread

CHART_HEIGHT = 2
LABEL_WIDTH = 16
WIDEST_CHART = 72
REQUEST_LINES = 12


def status_mark(canvas: Canvas, status: RunStatus) -> tuple[str, Style]:
    return {
        RunStatus.RUNNING: (canvas.glyphs.running, canvas.ink.added),
        RunStatus.COMPLETE: (canvas.glyphs.ok, canvas.ink.added),
        RunStatus.STOPPED: (canvas.glyphs.paused, canvas.ink.warning),
        RunStatus.FAILED: (canvas.glyphs.failed, canvas.ink.error),
    }[status]


class _Section(Block):
    def __init__(self, title: str, body: Callable[[Canvas], Iterable[Row]], note: str = "") -> None:
        self.key, self._body, self._note = title, body, note
        self.sticky = bool(title)

    def rows(self, canvas: Canvas) -> list[Row]:
        rows = [*self._body(canvas), Row.of()]
        if self.key:
            left = [(f" {self.key} ", BOLD), (self._note, canvas.ink.muted)]
            heading = partial(spread, canvas, left, base=canvas.ink.heading)
            rows.insert(0, Row(heading, str(self.key), stop=Stop.MAJOR))
        for order, row in enumerate(rows):
            row.order = order
        return rows


class RunReport(Source):
    def __init__(self, overview: Overview, run: RunContext | None) -> None:
        self._runs = [run] if run else overview.runs
        self._warnings = overview.warnings
        self._calls = [call for call in overview.calls if run is None or call.run == run.run_id]
        self._memory = [
            (each.at, each.memory_bytes or 0)
            for each in overview.measurements
            if run is None or each.run == run.run_id
        ]

    def blocks(self) -> Sequence[Block]:
        runs = self._runs
        tools = sum((Counter(run.tools_used) for run in runs), Counter[str]())
        changed = sorted(map(legible_name, {path for r in runs for path in r.files_modified}))
        read = sorted(map(legible_name, {path for run in runs for path in run.files_read}))
        commands = [command for run in runs for command in run.commands_executed]
        lists = {
            "Decisions": latest_last(*(run.key_decisions for run in runs)),
            "Files changed": changed,
            "Files read": read,
            "Commands": [command.command for command in commands],
            "Searches": latest_last(*(run.searches for run in runs)),
        }
        sections = [_Section("", self._opening)]
        if tools:
            counts = partial(_wrapped, text=tool_counts(dict(tools.most_common())))
            sections.append(_Section("Tools", counts, plural(tools.total(), "call")))
        for title, items in lists.items():
            if items:
                leads = [_time(each.timestamp) for each in commands] if title == "Commands" else []
                body = partial(_items, items=items, leads=leads, marked=title == "Decisions")
                sections.append(_Section(title, body, f"{len(items):,}"))
        return sections

    def _opening(self, canvas: Canvas) -> Iterator[Row]:
        runs, ink = self._runs, canvas.ink
        first, last = runs[0], runs[-1]
        mark, colour = status_mark(canvas, last.status)
        seconds = sum(run.duration or 0 for run in runs)
        facts = [
            plural(len(runs), "run") if len(runs) > 1 else "",
            formats.moment(first.started_at) if first.started_at else "",
            duration(seconds) if last.duration is not None else "",
            plural(turns, "model turn") if (turns := sum(r.turn_count for r in runs)) else "",
        ]
        dot = f" {canvas.glyphs.separator} "
        yield Row.of(
            (f" {mark} {last.status}", colour), (dot.join(["", *filter(None, facts)]), ink.muted)
        )
        if len(runs) == 1:
            request = list(_wrapped(canvas, first.request[:4000], BOLD))
            yield from request[:REQUEST_LINES]
            if len(request) > REQUEST_LINES:
                yield Row.of((f" {canvas.glyphs.ellipsis}", ink.faint))
        if last.error:
            yield from _wrapped(canvas, last.error, ink.error)
        for warning in self._warnings:
            yield from _wrapped(canvas, warning, ink.warning)
        if any(run.compacted for run in runs):
            yield from _wrapped(canvas, "Long runs list only their latest commands.", ink.muted)
        yield from self._charts(canvas)

    def _charts(self, canvas: Canvas) -> Iterator[Row]:
        calls, ink = self._calls, canvas.ink
        times = [self._runs[0].started_at, self._runs[-1].completed_at]
        times += [*(call.at for call in calls), *(at for at, _ in self._memory)]
        known = list(filter(None, map(_instant, times)))
        start, end = min(known, default=0), max(known, default=0)
        width = max(8, min(canvas.width - LABEL_WIDTH - 2, WIDEST_CHART))

        def points(values: Iterable[tuple[str | None, float]]) -> list[charts.Point]:
            return [(((_instant(at) or start) - start) / (end - start or 1), v) for at, v in values]

        tokens = points((c.at, c.input + c.output + c.cache_read + c.cache_write) for c in calls)
        costs = points((call.at, call.cost_usd or 0) for call in calls)
        priced = all(call.cost_usd is not None for call in calls)
        dollars = sum(value for _, value in costs) if priced else None
        peak = max((size for _, size in self._memory), default=0)
        drawn = []
        if calls:
            used = formats.amount(int(sum(value for _, value in tokens)))
            spent = cost(dollars, any(call.estimated for call in calls))
            drawn.append(("Tokens", used, charts.totals(tokens, width), ink.info))
            drawn.append(("Cost so far", spent, charts.running_totals(costs, width), ink.warning))
        if peak:
            memory = charts.levels(points(self._memory), width)
            drawn.append(("Memory", f"peak {byte_size(peak)}", memory, ink.accent))
        blocks = charts.PLAIN_BLOCKS if canvas.glyphs is glyphs.ASCII else charts.BLOCKS
        for name, figure, columns, colour in drawn:
            yield Row.of()
            labels = [(name, ink.muted), (figure, BOLD)]
            bars = charts.bars(columns, CHART_HEIGHT, blocks)
            for (label, style), bar in zip(labels, bars, strict=True):
                yield Row.of((f" {label:<{LABEL_WIDTH}}", style), (bar, colour))
        if drawn:
            span = f" {duration(end - start)}"
            axis = "0s ".ljust(width - len(span), canvas.glyphs.horizontal) + span
            yield Row.of((" " * (LABEL_WIDTH + 1) + axis, ink.faint))


def _wrapped(
    canvas: Canvas, text: str, style: Style | None = None, lead: str = ""
) -> Iterator[Row]:
    for line in legible(text.replace("\r\n", "\n")).expandtabs(4).split("\n"):
        for start, end in breaks(line, canvas.width - len(lead) - 2):
            yield Row.of((f" {lead}", canvas.ink.faint), (line[start:end], style))
            lead = " " * len(lead)


def _items(
    canvas: Canvas, items: Sequence[str], leads: Sequence[str], marked: bool
) -> Iterator[Row]:
    usual = f"{canvas.glyphs.bullet} " if marked else ""
    for index, item in enumerate(items):
        text = item if marked or not leads else one_line(item)
        yield from _wrapped(canvas, text, lead=leads[index] if leads else usual)


def _instant(time: str | None) -> float | None:
    with suppress(ValueError):  # an agent's own timestamp may be anything
        return datetime.fromisoformat(time or "").timestamp()
    return None


def _time(time: str | None) -> str:
    instant = _instant(time)
    return " " * 10 if instant is None else f"{datetime.fromtimestamp(instant):%H:%M:%S}  "
