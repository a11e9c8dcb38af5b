"""Adding up a deployment's runs, from the nearest aggregate that is stored.

One is stored after every `STRIDE` runs, and one before the latest run, which may yet change. So a
read adds only a few runs, whichever run it asks for.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy import ColumnElement, Connection, RowMapping

from ..features.context.aggregate import add_runs
from ..features.context.encoding import DAMAGE, compress, decode, encode
from ..model.context import RunContext, SessionContext
from .database import aggregates, runs

STRIDE = 25
RUN_ORDER = (runs.c.started, runs.c.id)
_ORDER = (aggregates.c.started, aggregates.c.run)

Place = tuple[int, int]
"""A run's start and its row's id, which put the runs in order."""


class Total(NamedTuple):
    context: SessionContext
    warnings: list[str]
    fresh: list[dict[str, Any]]
    """New aggregates computed along the way, to pass to `store`."""


def add_up(connection: Connection, deployment: int, until: Place | None) -> Total:
    """Aggregate a deployment's runs up to `until`, or all of them."""
    context, covered, warnings, fresh = SessionContext(), 0, list[str](), []
    after = None
    if stored := _nearest(connection, deployment, until):
        with suppress(*DAMAGE):  # only a cache: it is rebuilt from the runs
            context = decode(SessionContext, stored["data"], compressed=True)
            covered, after = stored["covered"], (stored["started"], stored["run"])
    query = sql.select(runs).where(*_between(deployment, after, until)).order_by(*RUN_ORDER)
    found = connection.execute(query).mappings().all()
    done = 0
    while done < len(found) - 1:
        batch = found[done : min(done + STRIDE - covered % STRIDE, len(found) - 1)]
        context = add_runs(context, (run_in(row, warnings) for row in batch))
        done, covered = done + len(batch), covered + len(batch)
        # A damaged run's warning would be lost in a stored aggregate.
        if not warnings and (until is None or covered % STRIDE == 0):
            place = {"deployment": deployment, "started": batch[-1]["started"]}
            data = compress(encode(context))
            fresh.append(place | {"run": batch[-1]["id"], "covered": covered, "data": data})
    return Total(add_runs(context, (run_in(row, warnings) for row in found[-1:])), warnings, fresh)


def store(connection: Connection, fresh: list[dict[str, Any]]) -> None:
    """Save aggregates. Hold the deployment's lock; no earlier run may differ from `add_up`'s."""
    if fresh:
        first, last = fresh[0]["covered"], fresh[-1]["covered"]
        outdated = aggregates.c.covered.between(first - (first - 1) % STRIDE, last)
        own = aggregates.c.deployment == fresh[0]["deployment"]
        connection.execute(aggregates.delete().where(own, outdated))
        connection.execute(aggregates.insert(), fresh)


def keep_up(connection: Connection, deployment: int) -> None:
    """Update the aggregates after a post. A large backlog is left for the next read."""
    stored = _nearest(connection, deployment, None)
    after = (stored["started"], stored["run"]) if stored else None
    if not has_more(connection, deployment, after, STRIDE):
        store(connection, add_up(connection, deployment, None).fresh)


def forget_from(connection: Connection, deployment: int, place: Place) -> None:
    own, covering = aggregates.c.deployment == deployment, sql.tuple_(*_ORDER) >= _literal(place)
    connection.execute(aggregates.delete().where(own, covering))


def has_more(connection: Connection, deployment: int, after: Place | None, than: int = 0) -> bool:
    later = sql.select(runs.c.id).where(*_between(deployment, after, None)).order_by(*RUN_ORDER)
    return connection.scalar(later.offset(than).limit(1)) is not None


def run_in(row: RowMapping, warnings: list[str]) -> RunContext:
    try:
        return decode(RunContext, row["data"])
    except DAMAGE:
        warnings.append(f"The context of run {row['name']} is damaged, and was left out.")
        return RunContext(run_id=row["name"])


def _nearest(connection: Connection, deployment: int, before: Place | None) -> RowMapping | None:
    query = sql.select(aggregates).where(aggregates.c.deployment == deployment)
    if before:
        query = query.where(sql.tuple_(*_ORDER) < _literal(before))
    latest = query.order_by(*(column.desc() for column in _ORDER)).limit(1)
    return connection.execute(latest).mappings().first()


def _between(
    deployment: int, after: Place | None, until: Place | None
) -> list[ColumnElement[bool]]:
    wanted = [runs.c.deployment == deployment]
    if after:
        wanted.append(sql.tuple_(*RUN_ORDER) > _literal(after))
    if until:
        wanted.append(sql.tuple_(*RUN_ORDER) <= _literal(until))
    return wanted


def _literal(place: Place) -> sql.Tuple:
    return sql.tuple_(*(sql.literal(number, sql.BigInteger) for number in place))
