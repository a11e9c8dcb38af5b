"""Recording any command as a session."""

from ..features.watch import command
from .access import on_project

watch = on_project(command.watch)
