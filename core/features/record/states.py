"""The JSON state and metadata that a program attaches to a checkpoint."""

import json
from typing import Any

from ...db.reader import Reader
from ...model.config import MEGABYTE
from ...model.encoded import StateRecord
from ...model.errors import RefusedError, StoreError
from ...model.records import Checkpoint, short
from ...model.reports import KeyChanges, State
from ..context.encoding import DAMAGE, decode

LARGEST_MB = 16


def state_json(state: Any, metadata: Any) -> str:
    """Encode as JSON. Refuses values that do not round-trip, such as tuples or numeric keys."""
    saved = {"state": state, "metadata": metadata}
    hint = "Use only dicts with string keys, lists, strings, finite numbers, booleans and None."
    try:
        text = json.dumps(saved, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise RefusedError(f"The state or metadata is not JSON: {error}.", hint) from error
    if len(text) > LARGEST_MB * MEGABYTE:
        raise RefusedError(
            f"The state and metadata come to more than {LARGEST_MB} MB.",
            "Write large data to a file in the project, which the checkpoint holds too.",
        )
    if json.loads(text) != saved:
        raise RefusedError("The state or metadata would not load back equal from JSON.", hint)
    return text


def load_state(reader: Reader, checkpoint: Checkpoint) -> State:
    record = reader.first(StateRecord, checkpoint=checkpoint.id)
    try:
        return State() if record is None else decode(State, record.data, compressed=True)
    except DAMAGE as error:
        raise StoreError(f"The state of checkpoint {short(checkpoint.id)} is damaged.") from error


def key_changes(old: Any, new: Any) -> KeyChanges:
    """The top-level keys that differ. A state that is not a dict has no keys."""
    before, after = (side if isinstance(side, dict) else {} for side in (old, new))

    def differs(key: str) -> bool:  # as JSON, where 1 is not true
        return json.dumps(before[key], sort_keys=True) != json.dumps(after[key], sort_keys=True)

    return KeyChanges(
        added=tuple(sorted(after.keys() - before.keys())),
        modified=tuple(sorted(filter(differs, before.keys() & after.keys()))),
        removed=tuple(sorted(before.keys() - after.keys())),
    )
