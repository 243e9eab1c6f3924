import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def prices():
    """A made-up panel: levels on both sides of 1,000, a ticker named NA, and dates past the 12th."""
    walk = np.exp(np.random.default_rng(1).normal(0, 0.01, (40, 3)).cumsum(axis=0))
    dates = pd.bdate_range("2021-02-15", periods=40, name="date").as_unit("us")
    return pd.DataFrame(walk * [1500, 98, 1.2], dates, ["AAA", "NA", "CCC"]).round(2)


@pytest.fixture
def bars(prices):
    """Each asset's open, high, low, close, adjusted close and volume. The adjusted close is `prices`."""
    rng = np.random.default_rng(2)

    def of(asset):
        close = prices[asset] * 2
        opening = close * rng.uniform(0.98, 1.02, len(close))
        columns = {"Open": opening, "High": close * 1.03, "Low": close * 0.97, "Close": close}
        volume = rng.integers(10**8, 10**10, len(close))
        return pd.DataFrame({**columns, "Adj Close": prices[asset], "Volume": volume})

    return {asset: of(asset) for asset in prices}


@pytest.fixture
def write(tmp_path):
    def written(content, name="prices.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written


@pytest.fixture
def same():
    def check(found, expected):
        assert list(found.columns) == list(expected.columns)
        assert list(found.index) == list(expected.index)
        np.testing.assert_allclose(found, expected, rtol=1e-12)

    return check
