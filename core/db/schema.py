"""The database's schema version, and the migrations that lead to it.

`migrations/NNN_name.sql` takes a database to version NNN. A released file is never edited.
"""

from pathlib import Path

from ..model.errors import StoreError

MIGRATIONS = {
    int(path.name[:3]): path for path in sorted(Path(__file__).parent.glob("migrations/*.sql"))
}
VERSION = max(MIGRATIONS)


def upgrade_script(version: int) -> str:
    """SQL that atomically migrates a database from `version` to the current version."""
    steps = [path.read_text("utf-8") for number, path in MIGRATIONS.items() if number > version]
    return "\n".join(["BEGIN;", *steps, f"PRAGMA user_version = {VERSION};", "COMMIT;"])


def refuse_newer(version: int, database: Path) -> None:
    if version > VERSION:
        raise StoreError(
            f"{database} has schema version {version}, and this turntree knows up to {VERSION}.",
            "Upgrade turntree.",
        )
