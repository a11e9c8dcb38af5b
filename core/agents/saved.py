"""The copy of a conversation from which an adapter makes a fork."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class SavedTranscript:
    """Our copy of a conversation, cut at a checkpoint."""

    native_id: str
    data: bytes
    side_files: Mapping[str, bytes] = field(default_factory=dict)
