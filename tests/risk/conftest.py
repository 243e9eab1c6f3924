import pytest

import odni_torch as odni


@pytest.fixture(scope="session")
def returns():
    """Five simulated sectors, in which BANKS triggers RETAIL."""
    market = odni.demo_market()[0].iloc[:3000, [0, 3, 4, 7, 9]]
    return market.rename(
        columns={"Sim North Banks": "BANKS", "Sim North Retail": "RETAIL", "Sim South Energy": "OIL"}
    )


@pytest.fixture(scope="session")
def model(returns):
    return odni.fit_risk(returns)


@pytest.fixture(scope="session")
def indices(real_data):
    return odni.read_panel(real_data / "panels" / "indices_stooq_11.csv.gz").returns
