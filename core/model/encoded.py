"""The stored records whose `data` is an encoded document, such as a run's context."""

from msgspec import Struct


class RunRecord(Struct, frozen=True, kw_only=True):
    run: str
    session: str
    message_seq: int = 0
    checkpoint_seq: int = 0
    archived: bool = False
    data: bytes


class ContextCache(Struct, frozen=True, kw_only=True):
    session: str
    run: str
    data: bytes


class ProgressRecord(Struct, frozen=True, kw_only=True):
    session: str
    number: int
    at: str
    data: bytes


class StateRecord(Struct, frozen=True, kw_only=True):
    checkpoint: str
    size: int
    data: bytes
