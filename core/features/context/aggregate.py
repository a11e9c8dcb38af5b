"""Combining run contexts into a session's, and compacting both. Nothing here reads or writes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from ...model.context import LastRun, RunContext, SessionContext, Task
from ...text import clip
from .encoding import encode

Item = TypeVar("Item")

KILOBYTE = 1024
COMPACT_PAST = 50 * KILOBYTE
WARN_PAST = 100 * KILOBYTE

KEPT_COMMANDS = 40
KEPT_DECISIONS = 8
TASK_COMMANDS = 5
DETAILED_TASKS = 5
KEPT_TASKS = 100
BRIEF = 200


def add_run(context: SessionContext, run: RunContext) -> SessionContext:
    identifier = run.task_id or run.run_id
    new = Task(id=identifier, request=run.request, status=run.status)
    task = next((task for task in context.tasks if task.id == identifier), new)
    commands = (*task.commands, *(each.command for each in run.commands_executed))
    task = replace(
        task,
        request=run.request or task.request,
        status=run.status,
        error=run.error,
        files_modified=latest_last(task.files_modified, run.files_modified),
        tools_used=_sum(task.tools_used, run.tools_used),
        commands=commands[-TASK_COMMANDS:],
        decisions=latest_last(task.decisions, run.key_decisions)[-KEPT_DECISIONS:],
        last_activity=run.last_activity or task.last_activity,
    )
    return replace(
        context,
        tasks=(*(other for other in context.tasks if other.id != identifier), task),
        files_modified=latest_last(context.files_modified, run.files_modified),
        files_read=latest_last(context.files_read, run.files_read),
        tools_used=_sum(context.tools_used, run.tools_used),
        total_tokens=context.total_tokens + run.total_tokens,
        total_turns=context.total_turns + run.turn_count,
        last_run=LastRun(run_id=run.run_id, completed_at=run.completed_at),
    )


def add_runs(context: SessionContext, runs: Iterable[RunContext]) -> SessionContext:
    count = 0
    for count, run in enumerate(runs, 1):
        context = add_run(context, run)
        if count % KEPT_TASKS == 0:
            context = _compact_session(context)
    return _compact_session(context) if count else context


def compact_run(run: RunContext) -> RunContext:
    """Over the size limit, drop repeats and old detail, but keep all file names and counts."""
    if len(encode(run)) <= COMPACT_PAST:
        return run
    accesses = {(access.path, access.operation): access for access in run.files_accessed}
    return replace(
        run,
        files_accessed=tuple(accesses.values()),
        commands_executed=run.commands_executed[-KEPT_COMMANDS:],
        searches=latest_last(run.searches)[-KEPT_COMMANDS:],
        key_decisions=run.key_decisions[-KEPT_DECISIONS:],
        compacted=True,
    )


def size_warnings(context: SessionContext) -> list[str]:
    size = len(encode(context))
    if size <= WARN_PAST:
        return []
    return [
        f"This context is {size // KILOBYTE} KB after compaction. A new session would be lighter."
    ]


def latest_last(*groups: Iterable[Item]) -> tuple[Item, ...]:
    """Concatenate the groups, keeping only the last occurrence of each item."""
    items = [item for group in groups for item in group]
    return tuple(dict.fromkeys(reversed(items)))[::-1]


def _compact_session(context: SessionContext) -> SessionContext:
    if len(encode(context)) <= COMPACT_PAST:
        return context
    kept = context.tasks[-KEPT_TASKS:]
    brief = [
        Task(id=task.id, request=clip(task.request, BRIEF), status=task.status)
        for task in kept[:-DETAILED_TASKS]
    ]
    return replace(
        context,
        tasks=(*brief, *kept[-DETAILED_TASKS:]),
        tasks_dropped=context.tasks_dropped + len(context.tasks) - len(kept),
    )


def _sum(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return dict((Counter(first) + Counter(second)).most_common())
