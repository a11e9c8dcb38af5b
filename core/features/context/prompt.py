"""Formatting a session's context as a resumption prompt, and as a `ContextReply`."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from ...model.context import ContextReply, ContextSummary, RunStatus, SessionContext, Task
from ...text import clip, legible, legible_name, plural
from .aggregate import BRIEF

LISTED_FILES = 200
TASK_FILES = 20
DETAILED_TASKS = 10

_ENDINGS = {
    RunStatus.RUNNING: "The last run on the original request has not finished.",
    RunStatus.STOPPED: "The last run on the original request was stopped before it finished.",
    RunStatus.FAILED: "The last run on the original request failed.",
}
_CARRY_ON = (
    "Look at the modified files as they are now, then carry on from where it left off. "
    "Do not repeat work that is already done."
)
_FINISHED = (
    "The last run on the original request finished. Look at the modified files as they are now, "
    "and complete anything that the request still needs. Do not repeat work that is already done."
)


def prompt_for(context: SessionContext) -> str:
    """The resumption prompt. Empty if no run has started."""
    if not context.tasks:
        return ""
    current = context.tasks[-1]
    completed = [task for task in context.tasks if task.status is RunStatus.COMPLETE]
    finished = current.status is RunStatus.COMPLETE
    cause = f" The cause: {clip(current.error, BRIEF)}" if current.error else ""
    sections = {
        "Original request": [current.request or "It was not recorded."],
        "Completed tasks": list(_completed(completed, context.tasks_dropped)),
        "Progress on the original request": [] if finished else list(_details(current)),
        "Files modified": _listed(context.files_modified),
        "Files read": _listed(context.files_read),
        "What to do next": [
            _FINISHED if finished else f"{_ENDINGS[current.status]}{cause}\n{_CARRY_ON}"
        ],
    }
    parts = ["\n".join([f"## {title}", *lines]) for title, lines in sections.items() if lines]
    opening = "You are resuming earlier work in this project. This is a record of it."
    # The prompt must be valid UTF-8, as it is sent in an argument or a request.
    return legible("\n\n".join([opening, *parts]).replace("\r\n", "\n"))


def reply_for(
    context: SessionContext, source: Literal["database", "cli"], warnings: Sequence[str] = ()
) -> ContextReply:
    if not context.tasks:
        return ContextReply(has_context=False, source="none", warnings=tuple(warnings))
    current, prompt = context.tasks[-1], prompt_for(context)
    requests = (t.request or t.id for t in context.tasks if t.status is RunStatus.COMPLETE)
    finished = current.status is RunStatus.COMPLETE
    activities = (task.last_activity for task in reversed(context.tasks))
    return ContextReply(
        has_context=True,
        source=source,
        last_run=context.last_run,
        summary=ContextSummary(
            tasks_completed=tuple(requests),
            current_task=None if finished else current.request or current.id,
            files_modified=tuple(sorted(context.files_modified)),
            files_read=tuple(sorted(context.files_read)),
            tools_used=context.tools_used,
            total_tokens=context.total_tokens,
            total_turns=context.total_turns,
            last_activity=next(filter(None, activities), None),
        ),
        context_prompt=prompt,
        context_size=len(prompt.encode()),
        original_request=current.request,
        warnings=tuple(warnings),
    )


def tool_counts(tools: Mapping[str, int]) -> str:
    return ", ".join(f"{legible_name(tool)} ({count:,})" for tool, count in tools.items())


def _completed(tasks: list[Task], dropped: int) -> Iterator[str]:
    if dropped:
        yield f"({plural(dropped, 'earlier task')} left out.)"
    for number, task in enumerate(tasks, 1):
        yield f"{number}. {clip(task.request or task.id, BRIEF)}"
        if number > len(tasks) - DETAILED_TASKS:
            yield from (textwrap.indent(line, "   ") for line in _details(task))


def _details(task: Task) -> Iterator[str]:
    if task.files_modified:
        yield f"- Files modified: {', '.join(_names(task.files_modified, TASK_FILES))}"
    if task.tools_used:
        yield f"- Tools used: {tool_counts(task.tools_used)}"
    if task.status is not RunStatus.COMPLETE:
        yield from (f"- Ran: {clip(command, BRIEF)}" for command in task.commands)
    for decision in task.decisions:
        yield "- Decided: " + decision.replace("\n", "\n  ")
    if task.last_activity:
        yield f"- Last activity: {task.last_activity}"


def _listed(paths: Sequence[str]) -> list[str]:
    return [f"- {name}" for name in _names(paths, LISTED_FILES)]


def _names(paths: Sequence[str], limit: int) -> list[str]:
    """The most recent paths, and a count of the rest."""
    names = sorted(map(legible_name, paths[-limit:]))
    return [*names, f"and {len(paths) - limit:,} more"] if len(paths) > limit else names
