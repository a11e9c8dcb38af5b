"""The request to fill in the cost of model calls."""

from ..deriving.pricing import price_calls
from ..methods import Call, method


@method
async def price(call: Call) -> bool:
    await price_calls(call.daemon)
    return True
