"""Validating a posted run context, and merging it into the stored run."""

import json
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from ..features.context.aggregate import compact_run, latest_last
from ..model.context import VERSION, RunContext
from ..model.errors import RefusedError
from ..model.records import now

LONGEST_NAME = 200
SHORTHANDS = {"filesAccessed": "path", "commandsExecuted": "command"}
CHANGING = ("write", "edit", "create", "delete")


def check_name(name: object, what: str) -> str:
    if isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable():
        return name
    raise RefusedError(f"{what} must be text of 1 to {LONGEST_NAME} printable characters.")


def fields_of(body: bytes) -> dict[str, Any]:
    """The fields that a post gives. A bare string may stand for an access or a command."""
    try:
        posted = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"The body is not JSON: {error}.") from error
    if not isinstance(posted, dict):
        raise RefusedError("The body must be a JSON object.")
    fields = {name: value for name, value in posted.items() if value is not None}
    check_name(fields.get("runId"), "runId")
    if str(fields.get("version", VERSION)).split(".")[0] != VERSION.split(".")[0]:
        raise RefusedError(f"This server reads run contexts of version {VERSION}, and no newer.")
    for name, key in SHORTHANDS.items():
        if isinstance(items := fields.get(name), list):
            fields[name] = [{key: item} if isinstance(item, str) else item for item in items]
    return fields


def updated(known: RunContext | None, fields: dict[str, Any]) -> RunContext:
    """Merge posted fields into a run. A field that the post leaves out keeps its value."""
    try:
        run = msgspec.convert((msgspec.to_builtins(known) or {}) | fields, RunContext)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RefusedError(f"{error}.".replace("`$.", "`")) from error
    modified = run.files_modified
    if "filesModified" not in fields:  # a client that takes no checkpoints
        changing = (each.path for each in run.files_accessed if each.operation in CHANGING)
        modified = latest_last(modified, changing)
    if run.completed_at:
        instant(run.completed_at)
    return compact_run(replace(run, started_at=run.started_at or now(), files_modified=modified))


def instant(time: str) -> int:
    """Microseconds since 1970. A time with no zone is in UTC."""
    try:
        parsed = datetime.fromisoformat(time)
        return round(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1e6)
    except (ValueError, OverflowError) as error:
        raise RefusedError("startedAt and completedAt must be ISO 8601 times.") from error
