"""Waiting for what an agent is doing, and collecting the events about it."""

from contextlib import contextmanager

from support.waiting import wait_for


def doing(project):
    """The first session's activity, and what it waits for."""
    first = next(iter(project.sessions()), None)
    return first and (first.activity, first.waits_for)


def becomes(project, activity, waits_for=None):
    seen = []

    def reached():
        seen[:] = [doing(project)]
        return seen == [(activity, waits_for)]

    try:
        wait_for(reached, timeout=120)
    except AssertionError:
        raise AssertionError(f"wanted {activity, waits_for}, and still has {seen}") from None


@contextmanager
def announced_waits(project):
    """Afterwards, the list holds what each `waiting` event said."""
    found = []
    with project.subscribe("waiting", "checkpoint") as events:
        yield found
        last = project.checkpoint("no more events").checkpoint.id
        for event in events:
            if event.id == last:
                break
            found += [event.text] * (event.type == "waiting")
