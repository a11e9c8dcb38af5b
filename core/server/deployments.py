"""Storing runs, and reading them. Each account has its own names for deployments."""

from typing import Any

import sqlalchemy as sql

from ..features.context.aggregate import size_warnings
from ..features.context.encoding import encode
from ..features.context.prompt import reply_for
from ..model.context import ContextReply, RunContext, SessionContext
from ..model.errors import TurntreeError
from . import aggregates, posts
from .aggregates import RUN_ORDER, run_in
from .database import Database, deployments, runs

SYSTEM = "system"
"""The account that anonymous posts belong to."""

LISTED = 200


class ForbiddenError(TurntreeError):
    """The caller may not change this deployment."""


def save_run(database: Database, account: str | None, name: str, fields: dict[str, Any]) -> bool:
    """Create or update a run, and return whether it is new. `account` is None if anonymous."""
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
        run = posts.updated(run_in(known, []) if known else None, fields)
        started = posts.instant(run.started_at or "")
        values = {"status": run.status.value, "started": started, "data": encode(run)}
        if known:
            connection.execute(runs.update().where(this_run).values(values))
            place = min(started, known["started"]), known["id"]
        else:
            insert = runs.insert().values(deployment=deployment["id"], name=run.run_id, **values)
            key = connection.execute(insert).inserted_primary_key  # SQLite 3.34 lacks RETURNING
            assert key is not None
            place = started, key.id

        if aggregates.has_more(connection, deployment["id"], place):
            aggregates.forget_from(connection, deployment["id"], place)
            change = deployments.update().where(deployments.c.id == deployment["id"])
            connection.execute(change.values(revision=deployment["revision"] + 1))
        elif not known:
            aggregates.keep_up(connection, deployment["id"])
    return known is None


def context_of(database: Database, account: str, name: str, run: str | None) -> ContextReply:
    """The aggregate of a deployment's runs, as far as `run` or else the latest."""
    with database.reading() as connection:
        deployment = connection.execute(_named(account, name)).mappings().first()
        until = None
        if deployment and run is not None:
            named = (runs.c.deployment == deployment["id"]) & (runs.c.name == run)
            until = connection.execute(sql.select(*RUN_ORDER).where(named)).first()
        if deployment is None or (run is not None and until is None):
            return reply_for(SessionContext(), "database")
        total = aggregates.add_up(connection, deployment["id"], until)
    if total.fresh:
        with database.writing() as connection:
            now = connection.execute(_named(account, name).with_for_update()).mappings().one()
            if now["revision"] == deployment["revision"]:
                aggregates.store(connection, total.fresh)
    return reply_for(total.context, "database", total.warnings + size_warnings(total.context))


def latest_runs(database: Database, account: str, name: str) -> list[RunContext]:
    """A deployment's last `LISTED` runs, oldest first."""
    own = _named(account, name).with_only_columns(deployments.c.id).scalar_subquery()
    query = sql.select(runs).where(runs.c.deployment == own)
    with database.reading() as connection:
        found = connection.execute(query.order_by(*(c.desc() for c in RUN_ORDER)).limit(LISTED))
        return [run_in(row, []) for row in reversed(found.mappings().all())]


def names_from(database: Database, account: str, prefix: str) -> list[str]:
    name = deployments.c.name
    own = deployments.c.account == account, sql.func.substr(name, 1, len(prefix)) == prefix
    with database.reading() as connection:
        return list(connection.scalars(sql.select(name).where(*own).order_by(name).limit(LISTED)))


def _named(account: str, name: str) -> sql.Select[Any]:
    return sql.select(deployments).filter_by(account=account, name=name)
