"""The request to fill in the cost of model calls."""

from ..methods import Call, method
from ..pricing import price_calls


@method
async def price(call: Call) -> bool:
    await price_calls(call.daemon)
    return True
