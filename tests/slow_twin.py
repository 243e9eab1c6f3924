"""The link test of docs/reference/method.md for one target: NumPy, float64, loops, and every regression refitted."""

from itertools import product

import numpy as np
import torch
from scipy import stats

from odni_torch.core.responses import binned_quantiles
from odni_torch.core.significance import normal_score, with_p_divided


def moving(values, half_life, mean=1.0):
    decay, means = 0.5 ** (1 / half_life), []
    for value in values:
        mean = decay * mean + (1 - decay) * value
        means.append(mean)
    return np.array(means)


def level(values, half_life):
    return np.log(moving(values, half_life) + 0.05)


def lagged(values, lag):
    return np.r_[np.zeros(lag), values[: len(values) - lag]]


def footprint(x, up, down):
    return [np.tanh(x / 2), np.log1p(abs(x)), up, down]


def residual(columns, values):
    design = np.column_stack(columns)
    return values - design @ np.linalg.solve(
        design.T @ design + 0.1 * np.eye(len(columns)), design.T @ values
    )


def standardised(y):
    centred = y - np.nanmean(y, 0)
    return np.clip(centred / np.nanmean(abs(centred), 0), -12, 12)


def volatility_covariates(x, target):
    """Those that are known at each day's close, from standardised returns [time, asset] with gaps."""
    days, assets = x.shape
    breadth, market = np.nanmean(abs(x), 1), np.nanmean(x, 1)
    market /= np.sqrt(np.mean(market**2))
    size = np.where(np.isnan(x), breadth[:, None], abs(x))
    likeness = np.corrcoef(np.minimum(size / (breadth[:, None] + 0.05), 6).T)[target]
    others, noise = np.arange(assets) != target, 2 / np.sqrt(days)
    weights = np.maximum(likeness - likeness[others].mean() - noise, 0) * others + noise / assets
    peers = size @ weights / weights.sum()
    return [
        *(level(size[:, target], half_life) for half_life in (3, 25, 150)),
        *(level(series, half_life) for series in (peers, breadth, market**2) for half_life in (3, 25)),
        level(2 * np.minimum(market, 0) ** 2, 10),
        moving(market, 3, 0.0),
        np.log(peers + 0.2),
        np.log(breadth + 0.2),
        np.tanh(market / 2),
        np.log1p(abs(market)),
    ]


def fitted_scale(columns, size):
    design, coefficients = np.column_stack(columns), np.zeros(len(columns))
    information, response = design.T @ design + 20 * np.eye(len(columns)), np.log(size + 0.3)
    for _ in range(3):
        coefficients += np.linalg.solve(information, design.T @ response - 20 * coefficients)
        response = np.minimum(size / np.exp(design @ coefficients), 5) - 1
    return np.exp(design @ coefficients)


def responses(z, depth):
    series = torch.tensor(z)[None]
    shares = [0.05, 0.5, 0.95, depth / 2, 1 - depth / 2]
    low, median, high, lower, upper = binned_quantiles(series, torch.ones_like(series), shares)[0].numpy()
    up, down = np.clip((z - upper) / 0.1 + 0.5, 0, 1), np.clip((lower - z) / 0.1 + 0.5, 0, 1)
    graded = (z - median) / np.where(z > median, high - median, median - low)
    return up + down, up - down, np.clip(graded, -1.5, 1.5), np.clip(abs(graded) - 1, 0, 1.6)


def pooled(up, down, columns, side):
    correlation = np.clip(np.corrcoef(columns)[0, 1], -0.6, 0.6)
    return up, down, (up + side * down) / np.sqrt(2 + 2 * side * correlation)


class SlowTest:
    """A source is a (lag, asset). `events` maps each depth to the upper and the lower events, [2, time, asset]."""

    def __init__(self, y, events, target, lags, controls=()):
        x = standardised(y)
        self.x, self.events, self.target = np.nan_to_num(x), events, target
        self.sources = [source for source in product(lags, range(y.shape[1])) if source[1] != target]
        self.entry = stats.norm.isf(0.05 / (12 * len(events) * len(self.sources)))
        moved = np.nan_to_num(y[:, target]) != 0
        self.usable = moved & (lagged(moved, 1) > 0)

        own = footprint(self.x[:, target], *events[0.1][:, :, target])
        self.own_past = [self.before(row, lag) for lag in lags for row in own]
        self.volatility = [self.before(row, 1) for row in volatility_covariates(x, target)]
        plain = [np.ones(self.usable.sum()), *(self.before(row, lag) for lag in lags for row in controls)]
        now = self.before(self.x[:, target], 0)
        self.scale = fitted_scale(plain + self.own_past + self.volatility, abs(now))
        self.plain = plain + [row / self.scale for row in plain]
        self.responses = {depth: responses(now / self.scale, depth) for depth in events}

    def before(self, values, lag):
        return lagged(values * 1.0, lag)[self.usable]

    def tails(self, source, depth):
        return [self.before(tail[:, source[1]], source[0]) for tail in self.events[depth]]

    def parent_rows(self, source, depth):
        x, (up, down) = self.before(self.x[:, source[1]], source[0]), self.tails(source, depth)
        return [*footprint(x, up, down), up / self.scale, down / self.scale, np.clip(x / self.scale, -5, 5)]

    def size_scores(self, covariates, tails, depth):
        size = self.responses[depth][0]
        left, columns, scores = residual(covariates, size), [residual(covariates, tail) for tail in tails], []
        for tail, column in zip(tails, columns, strict=True):
            probability = np.clip((size - left)[tail > 0].mean(), 0.75 * size.mean(), 0.9)
            variance = probability * (1 - probability) * max(column @ tail, 0.02 * tail.sum())
            parts = (left @ tail - 0.04 * variance, variance, probability)
            scores.append(normal_score(*(torch.tensor([part]) for part in parts)).item())
        return pooled(*scores, columns, 1)

    def excess_scores(self, covariates, tails, depth):
        """The sum of the excesses, against the scaled count that has its variance and its skewness."""
        excess = self.responses[depth][3]
        left, columns, scores = residual(covariates, excess), [residual(covariates, t) for t in tails], []
        step = np.mean(excess**3) / np.mean(excess**2)
        for tail, column in zip(tails, columns, strict=True):
            mean = max((excess - left)[tail > 0].mean(), 0.75 * excess.mean())
            mean_square = mean * np.mean(excess**2) / excess.mean()
            variance = (mean_square - mean**2) * max(column @ tail, 0.02 * tail.sum()) / step**2
            parts = (left @ tail / step - 0.06 * variance, variance, mean / step)
            scores.append(normal_score(*(torch.tensor([part]) for part in parts)).item())
        return pooled(*scores, columns, 1)

    def direction_scores(self, covariates, tails, depth, graded):
        size, response = self.responses[depth][0], self.responses[depth][1 + graded]
        squares = residual(self.plain + self.own_past, response) ** 2 if graded else size
        left, columns, scores = (
            residual(covariates, response),
            [residual(covariates, tail) for tail in tails],
            [],
        )
        total = left @ left * len(left) / (len(left) - len(covariates))
        for tail, column in zip(tails, columns, strict=True):
            unexplained = max(column @ tail / tail.sum(), 0.02)
            score = (
                left @ tail / np.sqrt(total * (squares @ tail / squares.sum() + 1 / len(left)) * unexplained)
            )
            terms = tail.sum() / 2.4 if graded else size @ tail + 1
            scores.append(score * np.sqrt(1 + min(score**2 / terms, 2) / 6))
        return pooled(*scores, columns, -1)

    def contrasts(self, source, depth, parents, own_past=True):
        """The four channels, the six other tests, and the four graded channels."""
        tails = self.tails(source, depth)
        rows = self.plain + [row for parent in parents.items() for row in self.parent_rows(*parent)]
        size_up, size_down, size = self.size_scores(rows + self.own_past + self.volatility, tails, depth)
        *_, excess = self.excess_scores(rows + self.own_past + self.volatility, tails, depth)
        directed = rows + self.own_past * own_past
        sign_up, sign_down, sign = self.direction_scores(directed, tails, depth, False)
        up, down, graded = self.direction_scores(directed, tails, depth, True)
        sums = [
            size_up + sign_up,
            size_down - sign_down,
            size_up - sign_up,
            size_down + sign_down,
            size + sign,
            size - sign,
        ]
        return np.r_[np.array(sums) / np.sqrt(2), size, excess, graded, -graded, up, -down, -up, down]

    def all_depths(self, source, parents, own_past):
        tests = np.array([self.contrasts(source, depth, parents, own_past) for depth in self.events])
        if len(depths := np.array(list(self.events))) > 1:
            weights = np.sqrt(depths / np.minimum.outer(depths, depths).sum())
            for graded in (8, 9):
                pooled = weights @ tests[:, graded] + 1e-3 * (tests[:, graded] - tests[:, graded].max())
                tests[:, graded] = with_p_divided(torch.tensor(pooled), 2 * len(depths))
        else:
            tests[:, 7] = with_p_divided(torch.tensor(tests[:, 7]), 3)
        return tests

    def tests(self, source, parents):
        """[depth, test]: the scores given the other parents, held down by those without them."""
        others = {parent: depth for parent, depth in parents.items() if parent != source}
        alone = np.minimum(self.all_depths(source, {}, False), self.all_depths(source, {}, True))
        given = self.all_depths(source, others, True)
        if not others:
            return alone
        if len(self.events) > 1:
            alone[:, 8:10] += np.maximum(1.2 - (given - alone), 0)[:, 8:10]
        return np.minimum(given, alone)

    def score(self, source, parents):
        return self.tests(source, parents)[:, :10].max()

    def is_contested(self):
        """Whether a source that is nearly significant may owe a fifth of its score to those that are."""
        scores = np.array([self.score(source, {}) for source in self.sources])
        x = np.array([lagged(self.x[:, asset], lag)[1:] for lag, asset in self.sources])
        likeness = np.maximum(abs(np.corrcoef(x)), abs(np.corrcoef(abs(x)))) - np.eye(len(x))
        borrowed = likeness @ (scores * (scores > self.entry))
        return len(self.events) > 1 or any((scores > self.entry - 1.2) & (borrowed > 0.2 * scores))

    def search(self):
        """The parents, each with its depth; and those that entered and then left."""
        parents, dropped = {}, []
        while True:
            scores = {source: self.score(source, parents) for source in self.sources if source not in parents}
            if scores[best := max(scores, key=scores.get)] <= self.entry:
                break
            parents[best] = list(self.events)[self.tests(best, parents)[:, :10].max(1).argmax()]
        while parents:
            scores = {source: self.score(source, parents) for source in parents}
            if scores[weakest := min(scores, key=scores.get)] > self.entry:
                break
            del parents[weakest]
            dropped.append(weakest)
        return parents, dropped
