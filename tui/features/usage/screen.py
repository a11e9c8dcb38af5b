"""Tokens and cost: a chart of the days, and the models, sessions and projects behind it."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from turntree.core.api import Project
from turntree.core.api.usage import usage_report
from turntree.core.model.records import short
from turntree.core.model.usage import Usage, UsageReport
from turntree.core.text import cost, legible_name, one_line, plural

from ...base import formats
from ...base import glyphs as symbols
from ...base.app import background, glyphs, ink
from ...base.threads import off_thread
from ...widgets import charts
from ...widgets.dialogs import Dialog
from ...widgets.lines import BLANK, BOLD, PLAIN, Line, Page

DAYS = 30
CHART_HEIGHT = 6
LISTED = 12
BAR_WIDTH = 12


class UsageScreen(Dialog):
    SCOPES = ("usage", "dialog")

    def __init__(self, project: Project) -> None:
        self._page = Page()
        super().__init__("Usage", self._page)
        self._project = project
        self._everywhere = False
        self._tokens = False
        self._report: UsageReport | None = None

    def on_mount(self) -> None:
        self._draw()
        self._load()

    def action_everywhere(self) -> None:
        self._everywhere = not self._everywhere
        self._load()

    def action_measure(self) -> None:
        self._tokens = not self._tokens
        self._draw()

    @background("usage")
    async def _load(self) -> None:
        report = await off_thread(usage_report, self._project, everywhere=self._everywhere)
        self._report, self._tokens = report, self._tokens or not report.total.known_cost_usd
        self._draw()

    def _draw(self) -> None:
        lines = list(self._lines())
        self._page.styles.height = len(lines)
        self._page.show(lines)

    def _measure(self, usage: Usage) -> float:
        return usage.tokens.total if self._tokens else usage.known_cost_usd

    def _lines(self) -> Iterator[Line]:
        style, report = ink(self), self._report
        scope = "All projects" if self._everywhere else "This project"
        if report is None or not report.total.calls:
            waiting = "Adding up..." if report is None else f"{scope}: no model calls yet."
            yield [(f" {waiting}", style.muted)], ()
            return
        total = report.total
        tokens = formats.amount(total.tokens.total)
        facts = f"  {plural(total.calls, 'model call')}, {tokens} tokens"
        yield [(f" {scope}", BOLD), (facts, style.muted)], [(f"{total.cost} ", BOLD)]
        yield BLANK
        yield from self._chart(report.by_day)
        yield from self._list("Models", [(legible_name(u.key), u) for u in report.by_model])
        titled = [(one_line(u.title) or short(u.key), u) for u in report.by_session]
        yield from self._list("Sessions", titled)
        if self._everywhere:
            yield from self._list("Projects", [(legible_name(u.key), u) for u in report.by_project])
        if total.estimated:
            yield from (BLANK, ([(" ~ is an estimate from list prices.", style.faint)], ()))

    def _chart(self, by_day: Sequence[Usage]) -> Iterator[Line]:
        """The days up to the latest on which anything was used."""
        style, used = ink(self), {each.key: self._measure(each) for each in by_day}
        last = date.fromisoformat(by_day[-1].key)
        days = [last - timedelta(back) for back in reversed(range(min(DAYS, last.toordinal())))]
        values = [used.get(day.isoformat(), 0) for day in days]
        peak = f"{formats.amount(int(max(values)))} tokens" if self._tokens else cost(max(values))
        yield [(" By day", style.accent), (f"  up to {peak}", style.muted)], ()
        blocks = charts.PLAIN_BLOCKS if glyphs(self) is symbols.ASCII else charts.BLOCKS
        for row in charts.bars(values, CHART_HEIGHT, blocks):
            yield [(" " + " ".join(row), style.accent)], ()
        first, final = f"{days[0]:%b %d}", f"{last:%b %d}"
        yield [(f" {first}{final:>{2 * len(days) - 1 - len(first)}}", style.faint)], ()

    def _list(self, heading: str, named: Sequence[tuple[str, Usage]]) -> Iterator[Line]:
        style, block = ink(self), "#" if glyphs(self) is symbols.ASCII else "■"
        ranked = sorted(named, key=lambda each: -self._measure(each[1]))[:LISTED]
        top = self._measure(ranked[0][1]) or 1
        width = max(len(usage.cost) for _, usage in ranked)
        more = f"  the top {LISTED} of {len(named):,}" if len(named) > LISTED else ""
        yield from (BLANK, ([(f" {heading}", style.accent), (more, style.muted)], ()))
        for name, usage in ranked:
            bar = block * round(self._measure(usage) / top * BAR_WIDTH)
            right = [
                (f" {bar:<{BAR_WIDTH}}", style.accent),
                (f"{formats.amount(usage.tokens.total):>7}", style.muted),
                (f"  {usage.cost:>{width}} ", PLAIN),
            ]
            yield [(f" {name}", PLAIN)], right
