"""The request to fill in the cost of model calls."""

from ..deriving import pricing
from ..methods import Call, method


@method
async def price_calls(call: Call) -> bool:
    await pricing.price_calls(call.daemon)
    return True
