"""The daemon's requests, a module to a subject."""

import pkgutil
from importlib import import_module


def load() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
