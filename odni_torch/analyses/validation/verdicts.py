"""From the links' scores on later data to a verdict on each, and on them all."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtr

Verdict = Literal["held", "did not hold", "cannot tell"]
HELD: Verdict = "held"
FAILED: Verdict = "did not hold"
UNCLEAR: Verdict = "cannot tell"
NOT_TRIED = "not tried"

LEVEL = 0.05
# At half the level, the chance that most links pass when none is real stays under the whole level, however closely
# the links move together (Markov's inequality).
LINK_LEVEL = LEVEL / 2


def judge_links(training_score: np.ndarray, score: np.ndarray, share: np.ndarray) -> dict[str, np.ndarray]:
    """Each link's p-values and verdict. `share` is its later evidence over its earlier, as a ratio of events.

    A link *held* if its later `score` is significant. Failing that proves nothing on a short period, so it *did not
    hold* only if the score is also significantly below what the link would give at its earlier strength: the
    training score times the root of `share`, since scores grow with the root of the events.
    """
    is_tried = np.isfinite(score) & (share > 0)
    score = np.where(is_tried, score, np.nan)
    expected = training_score * np.sqrt(share)
    p_value, weaker = ndtr(-score), ndtr((score - expected) / np.sqrt(1 + share))
    verdict = np.select(
        [~is_tried, p_value <= LINK_LEVEL, weaker <= LEVEL], [NOT_TRIED, HELD, FAILED], UNCLEAR
    )
    return {
        "training_score": training_score,
        "expected_score": expected,
        "score": score,
        "p_value": p_value,
        "verdict": verdict,
    }


def judge_all(verdicts: pd.Series) -> Verdict:
    """The verdict that most of the tried links got, if chance cannot explain that.

    It must be unlikely that fewer than half of the links truly earn it, while the others got it by chance.
    """
    tried = verdicts[verdicts != NOT_TRIED]
    minority = (len(tried) - 1) // 2
    for verdict, chance in ((HELD, LINK_LEVEL), (FAILED, LEVEL)):
        found = int((tried == verdict).sum())
        if (
            2 * found > len(tried)
            and bdtrc(found - minority - 1, len(tried) - minority, chance) <= LEVEL + 1e-12
        ):
            return verdict
    return UNCLEAR
