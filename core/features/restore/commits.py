"""What an undo or a redo of `commit` refuses, and warns of."""

import os
from pathlib import Path

from ...gitstate.planning import GitPlan
from ...gitstate.program import Git
from ...gitstate.state import HEAD, REFS, Changes, short_name, target_of
from ...model.errors import RefusedError
from ...text import legible_name, some


def check_reversal(root: Path, kind: str, done: Changes, plan: GitPlan) -> list[str]:
    """The commits go or come whole, with the index, or not at all. Returns warnings."""
    if plan.now is None:
        return []
    ref = target_of(done.get(HEAD, (None,))[0]) or HEAD
    (old, new), name = done.get(ref, (None, None)), legible_name(short_name(ref))
    if (plan.now.branch_ref or HEAD) != ref:
        place = "a detached HEAD" if ref == HEAD else name
        raise RefusedError(
            f"Nothing was changed, as the commits were made on {place}.", "Switch to it first."
        )
    if plan.now.items.get(ref) not in (old, new):
        hint = "Take back the later commits first, or use `git revert`." if kind == "undo" else None
        raise RefusedError(
            f"Nothing was changed, as {name} has later commits, or has been moved since.",
            hint or "Run `turntree commit` again.",
        )
    if plan.checkout_stays or (plan.left and kind == "redo"):
        raise RefusedError("Nothing was changed, as git has been used since.", " ".join(plan.left))
    if kind == "undo" and new and (remotes := _pushed(Git.of_user(root, os.environ), old, new)):
        return [f"These commits were pushed to {some(remotes)}, where they stay."]
    return []


def _pushed(git: Git, base: str | None, tip: str) -> list[str]:
    made = git("rev-list", "--ignore-missing", tip, *([f"^{base}"] if base else [])).split()
    options = "--format=%(refname:short)", f"{REFS}remotes"
    return git("for-each-ref", f"--contains={made[-1]}", *options).split() if made else []
