"""A saved model refuses what it would misread, and never changes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.analyses.risk.model import fitting

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")


def test_a_model_refuses_a_file_read_another_way_up(returns, tmp_path):
    (100 * np.exp(returns[-500:].cumsum())).to_csv(path := tmp_path / "prices.csv")
    odni.fit_risk(odni.read_panel(path, invert=["OIL"])).save(saved := tmp_path / "model")
    assert odni.predict(odni.read_panel(path, invert=["OIL"]), model=saved).risk["var"].notna().all()
    for invert, named in (([], "OIL"), (["OIL", "BANKS"], "BANKS")):
        with pytest.raises(odni.InputError, match=f"{named} would be upside down.*--invert OIL"):
            odni.predict(odni.read_returns(path, invert=invert), model=saved)


def test_a_model_refuses_another_kind_or_bar_length(returns):
    bars = returns[-500:].set_axis(pd.date_range("2024-01-01", periods=500, freq="5min"))
    model = odni.fit_risk(odni.to_returns(bars, kind="log_returns"))
    with pytest.raises(odni.InputError, match="fitted on log returns, and these are simple returns"):
        odni.predict(odni.to_returns(bars, kind="returns"), model=model)
    with pytest.raises(odni.InputError, match=r"5-minute bar.*15-minute bar"):
        odni.predict(bars.resample("15min").sum(), model=model)


def test_further_columns_change_nothing(returns, model):
    wider = odni.predict(returns.assign(NEW=returns["OIL"][::-1].to_numpy()), model=model)
    pd.testing.assert_frame_equal(wider.risk[:10], odni.predict(returns, model=model).risk)


def test_a_saved_model_keeps_its_own_constants(returns, tmp_path, monkeypatch):
    usual = odni.predict(returns[-600:]).risk
    with monkeypatch.context() as patch:
        half_lives = replace(fitting._CONSTANTS.half_lives, own=(2.0, 10.0, 50.0))
        patch.setattr(
            fitting, "_CONSTANTS", replace(fitting._CONSTANTS, half_lives=half_lives, short_half_life=9.0)
        )
        odni.fit_risk(returns[-600:]).save(tmp_path)
        other = odni.predict(returns[-600:]).risk
    pd.testing.assert_frame_equal(odni.predict(returns[-600:], model=tmp_path).risk, other)
    assert not other.equals(usual)
