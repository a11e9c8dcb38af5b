"""The message for any exception."""

from .errors import TurntreeError


def describe(error: BaseException) -> str:
    if isinstance(error, TurntreeError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"turntree hit a fault of its own: {error!r}."
