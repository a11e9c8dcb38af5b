"""Storing runs, and adding them up. Each account has its own names for deployments."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import ColumnElement, Connection, RowMapping

from ...context.aggregate import add_runs, size_warnings
from ...context.encoding import DAMAGE, decode, encode
from ...context.model import ContextReply, RunContext, SessionContext
from ...context.prompt import reply_for
from ...errors import TurntreeError
from . import posts
from .database import Database, deployments, runs

SYSTEM = "system"
"""The account that anonymous posts belong to."""

LISTED = 200
_ORDER = (runs.c.started, runs.c.id)
_NO_CACHE = {"earlier": None, "earlier_started": None, "earlier_run": None}


class ForbiddenError(TurntreeError):
    """The caller may not change this deployment."""


def save_run(database: Database, account: str | None, name: str, fields: dict[str, Any]) -> bool:
    """Returns whether the run is new. An anonymous caller has no `account`."""
    owner = account or SYSTEM
    with database.writing() as connection:
        others = (deployments.c.name == name) & (deployments.c.account != SYSTEM)
        if account is None and connection.scalar(sql.select(sql.exists().where(others))):
            raise ForbiddenError(
                "This deployment belongs to an account, so a post needs its token."
            )
        connection.execute(database.insert_if_new(deployments, account=owner, name=name))
        # The row's lock makes posts to one deployment take turns, whichever process they reach.
        deployment = connection.execute(_named(owner, name).with_for_update()).mappings().one()
        this_run = (runs.c.deployment == deployment["id"]) & (runs.c.name == fields["runId"])
        known = connection.execute(sql.select(runs).where(this_run)).mappings().first()
        run = posts.updated(_context(known, []) if known else None, fields)
        started = posts.instant(run.started_at or "")
        values = {"status": run.status.value, "started": started, "data": encode(run)}
        if known:
            connection.execute(runs.update().where(this_run).values(values))
            place = min(started, known["started"]), known["id"]
        else:
            insert = runs.insert().values(deployment=deployment["id"], name=run.run_id, **values)
            place = started, connection.execute(insert.returning(runs.c.id)).scalar_one()

        cache: dict[str, Any] = {}
        cached = deployment["earlier_started"], deployment["earlier_run"]
        if deployment["earlier"] is not None and place <= cached:
            cache = _NO_CACHE  # the next read builds it again
        elif not known and (deployment["earlier"] is not None or _is_small(connection, deployment)):
            cache = _add_up(connection, deployment, None, [])[1]
        change = deployments.update().where(deployments.c.id == deployment["id"])
        connection.execute(change.values(revision=deployment["revision"] + 1, **cache))
    return known is None


def context_of(database: Database, account: str, name: str, run: str | None) -> ContextReply:
    """The aggregate of a deployment's runs, as far as `run` or else the latest."""
    warnings: list[str] = []
    with database.reading() as connection:
        deployment = connection.execute(_named(account, name)).mappings().first()
        until = None
        if deployment and run is not None:
            named = (runs.c.deployment == deployment["id"]) & (runs.c.name == run)
            until = connection.execute(sql.select(*_ORDER).where(named)).first()
        if deployment is None or (run is not None and until is None):
            return reply_for(SessionContext(), "database")
        context, cache = _add_up(connection, deployment, until, warnings)
    if cache and until is None and not warnings:
        same = (
            deployments.c.id == deployment["id"],
            deployments.c.revision == deployment["revision"],
        )
        with database.writing() as connection:
            connection.execute(deployments.update().where(*same).values(cache))
    return reply_for(context, "database", warnings + size_warnings(context))


def latest_runs(database: Database, account: str, name: str) -> list[RunContext]:
    """Oldest first."""
    own = _named(account, name).with_only_columns(deployments.c.id).scalar_subquery()
    query = sql.select(runs).where(runs.c.deployment == own)
    with database.reading() as connection:
        found = connection.execute(query.order_by(*(c.desc() for c in _ORDER)).limit(LISTED))
        return [_context(row, []) for row in reversed(found.mappings().all())]


def names_from(database: Database, account: str, prefix: str) -> list[str]:
    name = deployments.c.name
    own = deployments.c.account == account, sql.func.substr(name, 1, len(prefix)) == prefix
    with database.reading() as connection:
        return list(connection.scalars(sql.select(name).where(*own).order_by(name).limit(LISTED)))


def _named(account: str, name: str) -> sql.Select[Any]:
    return sql.select(deployments).where(
        deployments.c.account == account, deployments.c.name == name
    )


def _is_small(connection: Connection, deployment: RowMapping) -> bool:
    """Whether it has at most two runs, so that its first cache costs nothing to build."""
    third = sql.select(runs.c.id).where(runs.c.deployment == deployment["id"]).offset(2).limit(1)
    return connection.scalar(third) is None


def _add_up(
    connection: Connection,
    deployment: RowMapping,
    until: tuple[int, int] | None,
    warnings: list[str],
) -> tuple[SessionContext, dict[str, Any]]:
    """The aggregate, and a newer cache if there is one. The last run is never cached."""
    earlier, place = SessionContext(), sql.tuple_(*_ORDER)
    wanted: list[ColumnElement[bool]] = [runs.c.deployment == deployment["id"]]
    if until:
        wanted.append(place <= _place(*until))
    cached = deployment["earlier_started"], deployment["earlier_run"]
    if deployment["earlier"] is not None and (until is None or cached < tuple(until)):
        try:
            earlier = decode(SessionContext, deployment["earlier"])
            wanted.append(place > _place(*cached))
        except DAMAGE:
            pass  # it is only a cache, and the runs make it again
    found = connection.execute(sql.select(runs).where(*wanted).order_by(*_ORDER)).mappings().all()
    earlier = add_runs(earlier, (_context(row, warnings) for row in found[:-1]))
    context = add_runs(earlier, (_context(row, warnings) for row in found[-1:]))
    if len(found) < 2:
        return context, {}
    last = {"earlier_started": found[-2]["started"], "earlier_run": found[-2]["id"]}
    return context, {"earlier": encode(earlier), **last}


def _place(started: int, run: int) -> sql.Tuple:
    return sql.tuple_(sql.literal(started, sql.BigInteger), sql.literal(run, sql.BigInteger))


def _context(row: RowMapping, warnings: list[str]) -> RunContext:
    try:
        return decode(RunContext, row["data"])
    except DAMAGE:
        warnings.append(f"The context of run {row['name']} is damaged, and was left out.")
        return RunContext(run_id=row["name"])
