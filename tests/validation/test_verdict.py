import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import odni_torch as odni
from odni_torch.analyses.validation.verdicts import judge_all, judge_links

DAYS, CUT = 3000, 2100


def validated(returns, **keywords):
    return odni.validate(returns, surrogates=0, bootstrap=0, **keywords)


def markets(runs=1, **keywords):
    return odni.simulate("factor_volatility", runs=runs, assets=6, length=DAYS, **keywords).returns.numpy()


def leading(y, source, target, slope, rows=slice(1, None), lag=1):
    y = y.copy()
    y[rows, target] += slope * np.roll(y[:, source], lag)[rows]
    return y


def test_links_that_are_gone_do_not_hold_though_volatility_is_still_shared():
    plain, linked = markets(10), markets(10, links=5, trigger_probability=0.4)
    gone = [validated(y) for y in np.concatenate([linked[:, :CUT], plain[:, CUT:]], axis=1)]
    verdicts, links = [result.verdict for result in gone], pd.concat([result.held for result in gone])
    assert "held" not in verdicts and verdicts.count("did not hold") >= 8
    assert (
        links["lift"].mean() > 1.3 and links["score"].mean() < 0.3 and (links["p_value"] < 0.025).mean() < 0.1
    )
    assert [validated(y).verdict for y in linked[:5]] == ["held"] * 5


@pytest.mark.parametrize(
    ("later", "verdict"),
    [({"slope": 0.3}, "held"), ({"slope": -0.3}, "did not hold"), ({"slope": 0.3, "lag": 2}, "did not hold")],
    ids=["the same", "reversed", "at another lag"],
)
def test_a_link_must_keep_its_direction_and_its_lag(later, verdict):
    y = leading(leading(markets()[0], 0, 1, 0.3, slice(1, CUT)), 0, 1, rows=slice(CUT, None), **later)
    result = validated(y, lag=[1, 2])
    assert result.held[["source", "target", "verdict"]].to_numpy().tolist() == [[0, 1, verdict]]
    assert result.verdict == verdict


def test_a_link_does_not_hold_by_moving_with_the_source_that_took_its_place():
    y = markets()[0]
    y[:, 2] += 0.3 * y[:, 0]
    y = leading(leading(y, 0, 1, 0.4, slice(1, CUT)), 2, 1, 0.4, slice(CUT, None))
    assert validated(y).held.query("source == 0 and target == 1")["verdict"].tolist() == ["did not hold"]


@pytest.mark.parametrize(("sign", "correction"), [("same", 12), ("either", 4)])
def test_the_training_score_is_that_of_the_selecting_test_with_no_correction(sign, correction):
    y = markets(links=5, trigger_probability=0.3, jump_sign=sign)[0]
    held, edges = validated(y).held, odni.infer(y[:CUT]).edges()
    both = held.merge(edges, on=["source", "target"], suffixes=("_later", ""))
    tests = both["p_value"] / norm.sf(both["training_score"])
    assert len(both) == len(held) == len(edges) > 2
    # Of twelve shares of the error rate, the test of excess holds three and each other test one.
    assert set(tests.round(1)) <= {4, 12} and correction in set(tests.round(1))


def test_links_that_only_the_later_rows_show_or_that_they_lack_are_named_as_never_tried():
    y = leading(leading(markets()[0], 0, 1, 0.3), 4, 5, 0.3)
    y = leading(y, 2, 3, 0.8, slice(CUT, None))
    y[CUT:, 5] = np.nan
    result = validated(pd.DataFrame(y, columns=list("ABCDEF")))
    verdicts = result.held.set_index(["source", "target"])["verdict"]
    assert (verdicts["A", "B"], verdicts["E", "F"]) == ("held", "not tried")
    assert set(result.untried()["target"]) == {"D", "F"}
    assert "2 were never tried" in result.finding() and "E → F" in result.finding()


def test_a_few_later_events_refute_no_link():
    judged = judge_links(np.full(3, 5.0), np.array([0.5, 0.5, 2.5]), np.array([0.02, 0.5, 0.02]))
    assert judged["verdict"].tolist() == ["cannot tell", "did not hold", "held"]


@pytest.mark.parametrize("links", [1, 2, 3, 5, 10, 14, 40])
@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_chance_gives_held_at_most_one_time_in_twenty(links, correlation):
    rng, draws = np.random.default_rng(0), 20_000
    noise = correlation**0.5 * rng.normal(size=(draws, 1)) + (1 - correlation) ** 0.5 * rng.normal(
        size=(draws, links)
    )
    by_count = [
        judge_all(pd.Series(["held"] * k + ["cannot tell"] * (links - k))) == "held" for k in range(links + 1)
    ]
    passed = noise > norm.isf(0.025)
    assert np.take(by_count, passed.sum(1)).mean() <= 0.05 and by_count[-1]
    if correlation == 0:
        passed[:, : (links - 1) // 2] = True
        assert np.take(by_count, passed.sum(1)).mean() <= 0.055
