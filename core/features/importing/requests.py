"""The request to import transcripts."""

from ...model.reports import Imported
from ...protocol.requests import Request


class ImportTranscripts(Request[Imported]):
    paths: list[str]
    env: dict[str, str]
