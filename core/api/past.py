"""What agents did before turntree, and what all of it has cost."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ..db.usage import Grouping, Usage, usage
from ..features.importing.requests import ImportTranscripts
from ..model.records import Tokens
from ..model.reports import Imported
from .access import OnProgress, access
from .project import Project

_NOTHING = Usage(
    key="total", calls=0, tokens=Tokens(), cost_usd=0, known_cost_usd=0, estimated=False
)


class UsageReport(Struct, frozen=True):
    total: Usage
    by_day: list[Usage]
    by_model: list[Usage]
    by_session: list[Usage]
    by_project: list[Usage]


def import_transcripts(
    project: Project, paths: Sequence[Path] = (), progress: OnProgress | None = None
) -> Imported:
    """Each session goes to the project that it was held in. The originals are only read."""
    named = [str(path.absolute()) for path in paths]
    return access(project).call(ImportTranscripts(paths=named, env=dict(os.environ)), progress)


def import_offer(project: Project) -> int:
    """How many transcripts there are to import, the first time that this is asked. Later, none."""
    from ..agents.past import past_files

    here = access(project)
    mark = here.home.path / "import-offered"
    if mark.exists() or here.reader.value("SELECT 1 FROM imports LIMIT 1"):
        return 0
    here.home.create()
    mark.touch()
    recorded = {row[0] for row in here.reader.rows("SELECT path FROM conversations")}
    return sum(str(file.path) not in recorded for file in past_files((), os.environ))


def usage_report(project: Project, *, everywhere: bool = False) -> UsageReport:
    here = access(project)
    here.price_calls()
    scope = None if everywhere else here.project
    total = usage(here.reader, scope, None)
    return UsageReport(
        total[0] if total else _NOTHING, *(usage(here.reader, scope, by) for by in Grouping)
    )
