"""The pass-through regression as its formulas are printed, one link at a time, in NumPy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd


def scale(series):
    """Three quarters of the exponential mean of earlier absolute returns, and a quarter of their overall mean."""
    usual = series.abs().mean()
    earlier = series.abs().fillna(usual).shift(fill_value=usual)
    return 0.75 * earlier.ewm(halflife=11, adjust=False).mean() + 0.25 * usual


def design(table, source, target, lag=1, kinds=(True,), others=(), keep=True):
    """The weighted response, regressors and instruments. The source's columns come first, then the own return."""
    x, y, back = table[source], table[target], max(lag, 1)
    shared = [pd.Series(1.0, table.index), *(other.fillna(0) for other in others)]
    rows = (y.notna() & y.shift(back).notna() & x.shift(lag).notna() & keep).to_numpy()
    weight = (1 / scale(y).shift(back)).to_numpy()[rows, None]

    def columns(x, y):
        return (
            np.column_stack([*((x * kind).shift(lag) for kind in kinds), y.shift(back), *shared])[rows]
            * weight
        )

    clipped = [series.clip(-4 * scale(series), 4 * scale(series)) for series in (x, y)]
    return y.to_numpy()[rows] * weight[:, 0], columns(x, y), columns(*clipped)


def regress(y, x, z):
    """Instrumental variables with HC3 errors, and the effective number of days behind the first coefficient."""
    influence = np.linalg.inv(z.T @ x) @ z.T
    coefficients = influence @ y
    leverage = np.einsum("ti,it->t", x, influence)
    moves = influence * (y - x @ coefficients) / (1 - leverage)
    freedom = np.sum(influence[0] ** 2) ** 2 / np.sum(influence[0] ** 4)
    return SimpleNamespace(coefficients=coefficients, covariance=moves @ moves.T, freedom=freedom)


def tail_figures(table, source, target, falls, rises, **choices):
    """Each contrast's estimate and standard error, by name."""
    y, x, z = design(table, source, target, kinds=(falls, rises, ~falls & ~rises), **choices)
    fit = regress(y, x, z)
    information, with_own = np.diag(z.T @ x)[:3], z[:, :3].T @ x[:, 3]
    tail = np.r_[information[:2] / information[:2].sum(), 0]
    in_tails, usual = with_own[:2].sum() / information[:2].sum(), with_own[2] / information[2]
    noise = np.mean(z[:, 3] * x[:, 3]) / information[2]
    proportion = 1 + max((in_tails - usual) * usual / (usual**2 + 9 * noise), 0)
    fall, rise, ordinary = np.eye(3)
    weights = {"fall": fall, "rise": rise, "ordinary": ordinary, "tail": tail}
    weights |= {"excess": tail - proportion * ordinary, "asymmetry": fall - rise}
    figures = {
        name: (w @ fit.coefficients[:3], np.sqrt(w @ fit.covariance[:3, :3] @ w))
        for name, w in weights.items()
    }
    return figures | {"plain": (figures["tail"][0] + fit.coefficients[3] * in_tails, np.nan)}
