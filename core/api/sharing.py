"""Exporting, importing, pushing and pulling sessions."""

from ..features.sharing import exchange
from ..features.sharing.exchange import Format
from ..features.sharing.gate.leaks import SecretsFoundError
from ..features.sharing.gate.paths import PrivatePaths
from ..features.sharing.outgoing import Outgoing
from ..features.sharing.staging_repo import is_bundle
from .access import on_project

__all__ = ["Format", "Outgoing", "PrivatePaths", "SecretsFoundError", "is_bundle"]

prepare_export = on_project(exchange.prepare_export)
import_bundle = on_project(exchange.import_bundle)
prepare_push = on_project(exchange.prepare_push)
pull = on_project(exchange.pull)
last_remote = on_project(exchange.last_remote)
