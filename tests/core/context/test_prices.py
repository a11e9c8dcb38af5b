import pytest
from genai_prices import Usage, calc_price

from turntree.core.features.history.prices import tiers


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-5.5", "gemini-2.5-pro"])
@pytest.mark.parametrize("fresh", [1000, 190_000, 400_000])
def test_the_rates_give_the_librarys_own_figure(model, fresh):
    output, read = 500, 20_000
    _, *rates = [tier for tier in tiers(model, None) if fresh + read > tier[0]][-1]
    ours = sum(n * rate for n, rate in zip((fresh, output, read, 0), rates, strict=True)) / 1e6
    usage = Usage(input_tokens=fresh + read, output_tokens=output, cache_read_tokens=read)
    assert ours == pytest.approx(float(calc_price(usage, model).total_price))
