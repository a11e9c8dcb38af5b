"""Actions of the diff, the conversation and the file browser."""

from .model import Group

GROUPS: tuple[Group, ...] = ()
