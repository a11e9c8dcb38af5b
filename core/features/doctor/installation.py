"""The checks that need neither the daemon nor a working database."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator

from ...db import library, salvage
from ...db.reader import Reader
from ...model.config import MEGABYTE
from ...model.errors import StoreError
from ...model.findings import Finding, Repair, Verdict
from ...model.home import Home
from ...protocol.client import stop_daemon
from ...text import byte_size

LOW_DISK = 100 * MEGABYTE


def check_data_folder(home: Home, repair: Repair) -> Iterator[Finding]:
    check, path = "data folder", home.path
    if not os.path.lexists(path):
        yield Finding(check, Verdict.OK, f"{path} will be made when it is needed.")
        return
    if not (path.is_dir() and os.access(path, os.R_OK | os.W_OK | os.X_OK)):
        raise StoreError(f"{path} is not a folder that you can write to.", "See TURNTREE_HOME.")
    if stat.S_IMODE(path.stat().st_mode) & 0o077:
        if repair is Repair.NOTHING:
            yield Finding(check, Verdict.PROBLEM, f"Other users can read {path}.")
        else:
            home.create()
            yield Finding(check, Verdict.REPAIRED, f"Made {path} readable by you alone.")
    free = shutil.disk_usage(path).free
    if free < LOW_DISK:
        hint = "Free some space. Checkpoints are missed while the disk is full."
        yield Finding(check, Verdict.PROBLEM, f"{path} has only {byte_size(free)} free.", hint)
    else:
        yield Finding(check, Verdict.OK, f"{path}, with {byte_size(free)} free.")
    for aside in sorted(path.glob("damaged-*.db")):
        hint = "Nothing that you delete or purge is taken out of it, so remove it when you can."
        yield Finding(check, Verdict.NOTE, f"{aside} is a database that was set aside.", hint)


def check_database(home: Home, repair: Repair) -> Iterator[Finding]:
    library.check()
    try:
        damage = salvage.damage(home.database)
        if damage and repair is Repair.FULLY:
            stop_daemon(home)
            aside, partial = salvage.rebuild(home)
            tables = ", ".join(partial)
            loss = f"Rows were lost from: {tables}." if partial else "Nothing was lost."
            loss = "Its timeline could not be read." if "checkpoints" in partial else loss
            hint = "Run `turntree doctor --fix` in each other project." if partial else None
            message = f"Built it again, and moved the damaged one to {aside}. {loss}"
            yield Finding("database", Verdict.REPAIRED, message, hint)
            return
    except sqlite3.Error as error:
        raise StoreError(f"{home.database}: {error}.") from error
    engine = f"SQLite is {sqlite3.sqlite_version}."
    if damage:
        fix = "Copy what can be read into a new database, and keep the damaged one beside it."
        yield Finding("database", Verdict.PROBLEM, f"It is damaged: {damage}.", fix=fix)
    elif version := Reader(home.database).version():
        yield Finding("database", Verdict.OK, f"Sound, at schema version {version}. {engine}")
    else:
        yield Finding("database", Verdict.OK, f"There is none yet. {engine}")
