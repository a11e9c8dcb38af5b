"""Tokens, cost and disk use, and their wording for the command line and the app."""

from collections.abc import Iterator

from msgspec import Struct

from ..text import byte_size, cost, legible_name, plural
from .guarded import GuardedCollection
from .records import Tokens
from .reports import GcResult


class Usage(Struct, frozen=True, kw_only=True):
    key: str
    """The day in local time, the model, the session's id or the project's root."""
    title: str = ""
    calls: int = 0
    tokens: Tokens = Tokens()
    cost_usd: float | None = 0
    """None if the price of any call is unknown."""
    known_cost_usd: float = 0
    estimated: bool = False

    @property
    def cost(self) -> str:
        known = cost(self.known_cost_usd, self.estimated)
        if self.cost_usd is None:
            return f"{known} + {cost(None)}" if self.known_cost_usd else cost(None)
        return known


class UsageReport(Struct, frozen=True):
    total: Usage
    by_day: list[Usage]
    by_model: list[Usage]
    by_session: list[Usage]
    by_project: list[Usage]


class DiskUsage(Struct, frozen=True, kw_only=True):
    """One project's disk use. The budget applies to `store_bytes`, the history of its files."""

    root: str
    store: str | None = None
    store_bytes: int = 0
    budget_bytes: int
    git_bytes: int = 0
    """The saved states of git, without the files that they share with the repository."""
    guarded_bytes: int = 0
    guarded_budget_bytes: int = 0
    """The sum of the budgets of the project's folders that have guarded files."""
    transcript_bytes: int = 0
    transcript_original_bytes: int = 0
    sessions: int = 0
    checkpoints: int = 0
    kinds: dict[str, int] = {}
    pinned: int = 0
    thinned: int = 0
    thinned_at: str | None = None
    purged: tuple[str, ...] = ()


def over_budget(size: int, budget: int) -> str:
    return (
        f"Over the disk budget: {byte_size(size)} of {byte_size(budget)}. Thinning keeps the "
        "current files, branch tips, pinned and manual checkpoints, and the way back from recent "
        "deletions, overwrites and restores. Raise storage.budget_mb, ignore large files, or give "
        "up history with `turntree gc --older-than DAYS` or `turntree delete SESSION`."
    )


def guarded_over_budget(size: int, budget: int) -> str:
    return (
        f"Guarded files are over their budget: {byte_size(size)} of {byte_size(budget)}. What "
        "steps recently destroyed stays, with what a pin or an undo needs. Raise "
        "storage.guarded_mb, or give up versions with `turntree gc --older-than DAYS`."
    )


def describe_usage(usage: DiskUsage) -> Iterator[tuple[str, str]]:
    used, budget = usage.store_bytes, usage.budget_bytes
    share = used / max(budget, 1)
    yield "Files", f"{byte_size(used)} of a {byte_size(budget)} budget ({share:.0%})"
    used, budget = usage.guarded_bytes, usage.guarded_budget_bytes
    share = used / max(budget, 1)
    yield "Guarded files", f"{byte_size(used)} of a {byte_size(budget)} budget ({share:.0%})"
    if usage.git_bytes:
        yield "git's states", f"{byte_size(usage.git_bytes)}, and what they share with .git"
    original = byte_size(usage.transcript_original_bytes)
    yield "Conversations", f"{byte_size(usage.transcript_bytes)}, compressed from {original}"
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in usage.kinds.items())
    counts = f"{usage.checkpoints:,} in {plural(usage.sessions, 'session')}"
    yield "Checkpoints", counts + (f": {kinds}" if kinds else "")
    if usage.pinned:
        yield "Pinned", f"{usage.pinned:,}"
    if usage.thinned_at:
        yield "Thinned", f"{usage.thinned:,} so far, last on {usage.thinned_at[:10]}"
    if usage.purged:
        yield "Purged", ", ".join(map(legible_name, usage.purged))
    if usage.store:
        yield "Store", legible_name(usage.store)


def describe_collection(gc: GcResult) -> Iterator[str]:
    before, budget = byte_size(gc.bytes_before), byte_size(gc.budget_bytes)
    steps, files = plural(gc.steps_folded, "old step"), plural(gc.files_dropped, "old checkpoint")
    if gc.bytes_after is None:
        yield f"The store takes {before} of a {budget} budget. It would be packed."
        folded, dropped = f"Up to {steps} would be folded", f"Up to {files} would lose"
    else:
        yield f"The store went from {before} to {byte_size(gc.bytes_after)}, of a {budget} budget."
        folded, dropped = f"{steps} folded", f"{files} lost"
    if gc.steps_folded:
        yield f"{folded} into the next checkpoint of the same turn."
    if gc.files_dropped:
        yield f"{dropped} the files. The conversations stay."
    if not (gc.steps_folded or gc.files_dropped):
        yield f"No checkpoint {'would be' if gc.bytes_after is None else 'was'} thinned."
    if gc.bytes_after and gc.bytes_after > gc.budget_bytes:
        yield over_budget(gc.bytes_after, gc.budget_bytes)
    if gc.guarded.budget_bytes:
        yield from _describe_guarded(gc.guarded)


def _describe_guarded(gc: GuardedCollection) -> Iterator[str]:
    before, budget = byte_size(gc.bytes_before), byte_size(gc.budget_bytes)
    versions = plural(gc.versions_dropped, "earlier version")
    folders = f"The guarded files of {plural(gc.stores_removed, 'deleted folder')}"
    if gc.bytes_after is None:
        yield f"Guarded files take {before} of a {budget} budget."
        dropped, removed = f"Up to {versions} would be dropped", f"{folders} would be removed."
    else:
        after = byte_size(gc.bytes_after)
        yield f"Guarded files went from {before} to {after}, of a {budget} budget."
        dropped, removed = f"Dropped {versions}", f"{folders} were removed."
    if gc.versions_dropped:
        yield f"{dropped}, which no restore can then bring back."
    if gc.stores_removed:
        yield removed
    if gc.bytes_after and gc.bytes_after > gc.budget_bytes:
        yield guarded_over_budget(gc.bytes_after, gc.budget_bytes)
