"""The names of branches as they leave this machine, and as they arrive from another."""

from collections.abc import Callable, Container, Sequence

from ...db.branches import every_branch
from ...db.reader import Reader
from ...model.branch_names import (
    FIRST,
    UNNAMED,
    looks_provisional,
    name_from_prompt,
    numbered,
)
from ...model.records import Branch, Checkpoint, Kind


def withheld_names(
    reader: Reader, project: str, sent: Sequence[Checkpoint], mask: Callable[[str], str]
) -> dict[str, str]:
    """Stand-ins for the names that quote a prompt which is not sent, or a masked part of one."""
    prompts = {each.id: each.label for each in sent if each.kind is Kind.PROMPT}
    used, stand_ins = {each.branch for each in sent}, {}
    for branch in every_branch(reader, project):
        if branch.named_after is None or branch.name not in used:
            continue
        prompt = prompts.get(branch.named_after)
        if prompt is None or name_from_prompt(mask(prompt)) != name_from_prompt(prompt):
            # From the prompt's id, so that it is the same in every push.
            stand_ins[branch.name] = f"{UNNAMED}-{int(branch.named_after[:5], 16)}"
    return stand_ins


def starts_branch(parent: Checkpoint, child: Checkpoint) -> bool:
    """Whether the sender had them on two branches. It may have named one since the earlier push."""
    one, other = parent.branch, child.branch
    return one != other and looks_provisional(one) == looks_provisional(other)


def arriving_branch(
    first: Checkpoint, arriving: Sequence[Checkpoint], taken: Container[str], is_first: bool
) -> Branch:
    """A branch for `first`. It keeps its name if it has a real one that is free here."""
    name, named_after, alias = first.branch, None, FIRST if is_first else None
    prompts = (each for each in arriving if each.branch == name and each.kind is Kind.PROMPT)
    prompt = next((each for each in prompts if each.seq >= first.seq), None)
    if name in taken or looks_provisional(name):
        name = numbered(name_from_prompt(prompt.label) if prompt else UNNAMED, taken.__contains__)
        named_after, alias = (prompt.id, alias) if prompt else (None, name)
    elif prompt and name.startswith(name_from_prompt(prompt.label)):
        named_after = prompt.id
    elif name == alias:
        alias = None  # the sender's user or program may have chosen it
    return Branch(
        project="", name=name, parent=None, tip=first.id, alias=alias, named_after=named_after
    )
