"""Choosing what to thin for the disk budget.

What is protected is counted first. The other checkpoints then stay, the most valuable first, as
long as they fit. So one that holds nothing of its own always stays.
"""

from msgspec import Struct

from ...db.reader import Reader
from ...engine.checkpoints import base_ref_name, ref_name
from ...model.records import Checkpoint
from ...objects.footprint import Footprint
from ...objects.repository import disk_size, packed_size
from ...objects.store import ObjectStore
from .retention import Priorities, foldable

# Shares of the budget.
LOW_WATER = 0.8
"""Thin down to this share, so that the next step does not trigger thinning again."""
HISTORY_OVER_BUDGET = 0.2
"""The share left for history when the protected checkpoints alone exceed the budget."""
LEAST_GAIN = 0.01
LEAST_GAIN_OVER_BUDGET = 0.05

NEWEST_SHARE = 0.25
"""The share of history's space in which the newest steps take priority over older turns."""
UNUSED_SHARE = 0.05
"""The share of the packs that must be unreferenced for a repack to be worthwhile."""
COMMIT_BYTES = 200


class Plan(Struct, frozen=True):
    frees_space: bool
    """Whether thinning and packing would free space. Packs may hold data thinned earlier."""
    fold: list[Checkpoint] = []
    strip: list[Checkpoint] = []


def plan_for_budget(
    reader: Reader, store: ObjectStore, priorities: Priorities, budget: int, packed_only: bool
) -> Plan:
    candidates = {each.id: each for each in priorities.expendable if each.snapshot}
    steps = {each.id for each in foldable(reader, list(candidates.values()))}
    holds = _snapshots_after_folding(priorities.log, steps)
    commits = COMMIT_BYTES * sum(1 for each in priorities.log if each.snapshot)
    footprint = Footprint(store, packed_only=packed_only)
    footprint.add(_held_by_others(store))
    footprint.add(held for id in holds.keys() - candidates.keys() for held in holds[id])
    bookkeeping = max(0, store.size() - disk_size(store.path / "objects")) + commits
    protected = footprint.bytes + bookkeeping
    if protected < budget:
        room, least_gain = max(budget * LOW_WATER - protected, (budget - protected) / 2), LEAST_GAIN
    else:
        room, least_gain = budget * HISTORY_OVER_BUDGET, LEAST_GAIN_OVER_BUDGET
    limit = footprint.bytes + room
    at_budget = footprint.bytes + budget * (1 - LEAST_GAIN) - protected

    def keep_what_fits(checkpoints: list[Checkpoint], limit: float) -> None:
        for each in checkpoints:
            if each.id in candidates and footprint.add(holds[each.id], max(limit, footprint.bytes)):
                del candidates[each.id]

    newest_first = priorities.log[::-1]
    latest = [each for each in priorities.latest_turns if each.id not in steps]
    keep_what_fits(latest, max(limit, at_budget))
    keep_what_fits(priorities.around_damage, limit)
    keep_what_fits(priorities.latest_turns, min(limit, footprint.bytes + room * NEWEST_SHARE))
    keep_what_fits([each for each in newest_first if each.id not in steps], limit)
    keep_what_fits(newest_first, limit)
    # Large checkpoints can fill the room so exactly that those which hold next to nothing would go.
    keep_what_fits(newest_first, min(at_budget, footprint.bytes + budget * LEAST_GAIN))

    kept = footprint.bytes
    footprint.add(held for id in candidates for held in holds[id])
    if footprint.bytes - kept < budget * least_gain:
        return Plan(footprint.bytes + commits < packed_size(store.path) * (1 - UNUSED_SHARE))
    return Plan(
        frees_space=True,
        fold=[each for each in candidates.values() if each.id in steps],
        strip=[each for each in candidates.values() if each.id not in steps],
    )


def _snapshots_after_folding(
    log: list[Checkpoint], steps: set[str]
) -> dict[str, tuple[str | None, str | None]]:
    """Each checkpoint's snapshot, and the base that it has once the steps before it are folded."""
    holds: dict[str, tuple[str | None, str | None]] = {}
    for each in log:
        base = holds[each.parent][1] if each.parent and each.parent in steps else each.base
        holds[each.id] = each.snapshot, base
    return holds


def _held_by_others(store: ObjectStore) -> set[str]:
    """The snapshots kept by leases and non-checkpoint refs, such as unsaved working files."""
    ours = ref_name(""), base_ref_name("")
    commits = (commit for name, commit in store.refs.read().items() if not name.startswith(ours))
    return store.leased() | {store.tree_of(commit) for commit in commits if store.has(commit)}
