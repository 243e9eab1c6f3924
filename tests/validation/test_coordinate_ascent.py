import pytest
import torch

import odni_torch as odni
from odni_torch.analyses.validation.coordinate_ascent import fit_by_coordinates
from odni_torch.core.timing import Timing
from odni_torch.network.fitting import fit_events

DAYS = 1500
TIMINGS = {
    "one lag": Timing((1,)),
    "later lags": Timing((2, 3)),
    "sessions": Timing((1, 2), session=torch.arange(DAYS) // 7),
    "closing times": Timing((1,), earlier=torch.ones(6, 6, dtype=torch.bool).tril(-1)),
}


@pytest.mark.parametrize("timing", TIMINGS)
def test_it_gives_the_certified_fit(timing):
    y = odni.simulate("regimes", runs=3, assets=6, length=DAYS, links=4, late=0.3).returns
    y[:, ::11, 2] = y[2, :, 5] = torch.nan
    events, observed = odni.encode(y), ~y.isnan()
    quick = fit_by_coordinates(events, observed, TIMINGS[timing])
    certified = fit_events(events, observed, TIMINGS[timing], odni.InferOptions(), 2**30)
    assert quick.converged.all() and torch.equal(quick.p_cond, certified.p_cond)
    torch.testing.assert_close(quick.rate, certified.rate, equal_nan=True)
    torch.testing.assert_close(quick.channels, certified.channels, atol=2e-4, rtol=0)


def test_it_copes_with_more_sources_than_events():
    events = odni.encode(odni.simulate("factor_volatility", assets=40, length=600).returns)
    quick, certified = fit_by_coordinates(events, None, Timing((1,))), odni.fit(events)
    assert (quick.channels - certified.channels).abs().quantile(0.999) < 2e-3
