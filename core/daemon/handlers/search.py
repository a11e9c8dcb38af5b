"""Requests about the search index."""

from ..deriving.indexing import index_some
from ..methods import Call, method


@method
async def update_index(call: Call) -> bool:
    """Do now what the daemon would do at its next quiet moment."""
    while await index_some(call.daemon):
        pass
    return True
