"""A project's branches: finding, starting and naming them."""

from msgspec.structs import replace

from ..model.branch_names import FIRST, UNNAMED, name_from_prompt, numbered
from ..model.errors import RefusedError
from ..model.events import TimelineChanged
from ..model.records import Branch, Checkpoint, Kind
from ..text import one_line
from .reader import Reader
from .transaction import Transaction

CURRENT = "@"

_HOLDS_WORK = """NOT (kind = 'safety' AND base IS snapshot AND losses = '[]' AND git_events = '[]'
                      AND name IS NULL AND NOT pinned)"""
"""Any checkpoint but a safety checkpoint that found nothing unsaved."""


def find_branch(reader: Reader, project: str, name: str) -> Branch | None:
    """The branch with this name, or else the one that had it before its first prompt."""
    where = "project = ?1 AND ?2 IN (name, alias) ORDER BY name != ?2"
    return reader.first_where(Branch, where, project, name)


def every_branch(reader: Reader, project: str) -> list[Branch]:
    return reader.where(Branch, "project = ? ORDER BY rowid", project)


def branches_of(reader: Reader, project: str) -> list[Branch]:
    """Without those that hold only the way back from a restore, unless a folder is on one."""
    where = f"""project = ?1 AND (name IS NOT alias
        OR tip IN (SELECT head FROM folders WHERE project = ?1)
        OR EXISTS (SELECT 1 FROM checkpoints
                   WHERE project = ?1 AND branch = branches.name AND {_HOLDS_WORK}))
        ORDER BY rowid"""
    return reader.where(Branch, where, project)


def branch_tips(reader: Reader, project: str) -> list[Checkpoint]:
    tips = [branch.tip for branch in branches_of(reader, project)]
    where = "id IN (SELECT value FROM json_each(?)) ORDER BY seq DESC"
    return reader.where(Checkpoint, where, tips)


def branch_name(typed: str) -> str:
    name = one_line(typed)
    if name in ("", CURRENT):
        raise RefusedError("A branch needs a name, and `@` is taken.")
    return name


def unused_branch_name(reader: Reader, project: str, wanted: str) -> str:
    rows = reader.rows("SELECT name, alias FROM branches WHERE project = ?", project)
    return numbered(wanted, {CURRENT, *(name for row in rows for name in row)}.__contains__)


def provisional_name(reader: Reader, project: str) -> str:
    # Imports and worktrees have names of their own, so the main checkout's is still the first.
    sql = """SELECT 1 FROM branches b WHERE project = ? AND name NOT LIKE 'imported-%'
             AND NOT EXISTS (SELECT 1 FROM checkpoints c JOIN folders f ON f.id = c.folder
                             WHERE c.id = b.tip AND f.worktree IS NOT NULL) LIMIT 1"""
    is_first = not (reader.value(sql, project) or find_branch(reader, project, FIRST))
    return FIRST if is_first else unused_branch_name(reader, project, UNNAMED)


def start_branch(tx: Transaction, project: str, parent: str | None, tip: str) -> Branch:
    """Add a branch with a provisional name."""
    name = unused_branch_name(tx, project, UNNAMED) if parent else provisional_name(tx, project)
    branch = Branch(project=project, name=name, parent=parent, tip=tip, alias=name)
    tx.insert(branch)
    return branch


def add_to_branch(
    tx: Transaction,
    project: str,
    parent: Checkpoint | None,
    child: str,
    name: str | None,
    prompt: str | None,
) -> str:
    """Make a new checkpoint the tip of a branch, and return the branch's name.

    That is its parent's branch, if no work follows the parent there and no new one is named.
    """
    start = parent.id if parent else None
    if name:
        tx.insert(Branch(project=project, name=name, parent=start, tip=child))
        return name
    extended = _extend(tx, parent, child) if parent else None
    branch = extended or start_branch(tx, project, start, child)
    if prompt is None or not branch.is_provisional:
        return branch.name
    if extended:
        tx.publish(TimelineChanged(project=project))
    return name_after(tx, branch, child, prompt)


def _extend(tx: Transaction, parent: Checkpoint, child: str) -> Branch | None:
    where = "project = ? AND name = (SELECT branch FROM checkpoints WHERE id = ?)"
    branch = tx.first_where(Branch, where, parent.project, parent.id)
    if branch is None or not (branch.tip == parent.id or _set_aside_tail(tx, branch, parent)):
        return None
    tx.upsert(replace(branch, tip=child), update=["tip"])
    return branch


def _set_aside_tail(tx: Transaction, branch: Branch, parent: Checkpoint) -> bool:
    """After restores away and back, only their safety checkpoints follow, so the branch goes on."""
    later, place = "project = ? AND branch = ? AND seq > ?", (branch.project, branch.name)
    in_use = f"{later} AND ({_HOLDS_WORK} OR id IN (SELECT head FROM folders))"
    if tx.first_where(Checkpoint, in_use, *place, parent.seq):
        return False
    if not (first := tx.first_where(Checkpoint, f"{later} ORDER BY seq", *place, parent.seq)):
        return False
    move_to_branch(tx, first, start_branch(tx, branch.project, parent.id, branch.tip).name)
    tx.publish(TimelineChanged(project=branch.project))
    return True


def name_after(tx: Transaction, branch: Branch, checkpoint: str, prompt: str) -> str:
    name = unused_branch_name(tx, branch.project, name_from_prompt(prompt))
    _rename(tx, branch, name, branch.alias, checkpoint)
    return name


def choose_name(tx: Transaction, branch: Branch, name: str) -> None:
    """Give a branch the name that a user or a program chose, which turntree never changes."""
    _rename(tx, branch, name, None, None)


def rename_if_prompt_is_gone(tx: Transaction, project: str, prompts: list[str]) -> None:
    """Name afresh the branches that were named after these checkpoints, and have lost them."""
    where = "project = ? AND named_after IN (SELECT value FROM json_each(?))"
    for branch in tx.where(Branch, where, project, prompts):
        where = "project = ? AND branch = ? AND kind = ? ORDER BY seq"
        if first := tx.first_where(Checkpoint, where, project, branch.name, Kind.PROMPT):
            name_after(tx, branch, first.id, first.label)
            continue
        is_free = branch.alias and not tx.first(Branch, project=project, name=branch.alias)
        name = (is_free and branch.alias) or unused_branch_name(tx, project, UNNAMED)
        _rename(tx, branch, name, name, None)


def _rename(
    tx: Transaction, branch: Branch, name: str, alias: str | None, named_after: str | None
) -> None:
    project, old = branch.project, branch.name
    fields = {"name": name, "alias": alias, "named_after": named_after}
    tx.update_all(Branch, {"project": project, "name": old}, **fields)
    if name != old:
        tx.update_all(Checkpoint, {"project": project, "branch": old}, branch=name)


def move_to_branch(tx: Transaction, first: Checkpoint, branch: str) -> None:
    """Move a checkpoint, and the later ones on its branch, to another branch."""
    sql = "UPDATE checkpoints SET branch = ? WHERE project = ? AND branch = ? AND seq >= ?"
    tx.execute(sql, branch, first.project, first.branch, first.seq)
