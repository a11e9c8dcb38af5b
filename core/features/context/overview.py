"""All that the app shows of a session's runs."""

from typing import NamedTuple

from ...db.reader import Reader
from ...db.runs import started_runs
from ...db.usage import timed_model_calls
from ...model.context import RunContext
from ...model.records import ModelCall
from .progress import Counts, summarise
from .runs import read_run


class Overview(NamedTuple):
    runs: list[RunContext]
    calls: list[ModelCall]
    """Those that have a time, in order."""
    measurements: tuple[Counts, ...]
    warnings: list[str]


def overview(reader: Reader, session: str) -> Overview:
    readings = [read_run(reader, run) for run in started_runs(reader, session)]
    progress = summarise(reader, session)
    return Overview(
        [reading.context for reading in readings],
        timed_model_calls(reader, session),
        progress.checkpoints,
        [*(warning for reading in readings for warning in reading.warnings), *progress.warnings],
    )
