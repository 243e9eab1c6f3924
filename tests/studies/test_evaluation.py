import numpy as np
import pytest
import torch
from device_checks import CountSyncs, no_stray_tensors
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from odni_torch.analyses.studies import evaluate
from odni_torch.errors import InputError


def literal(scores, truth, chosen):
    """Eqs. 22-25."""
    tp, fp, fn, tn = (
        (a & b).sum() for a, b in [(chosen, truth), (chosen, ~truth), (~chosen, truth), (~chosen, ~truth)]
    )
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    f1 = 2 * precision * recall / (precision + recall) if tp else 0.0
    return precision, recall, f1, scores[chosen].min(), fp / (fp + tn)


def random_runs(seed, n, levels):
    rng = np.random.default_rng(seed)
    graph = rng.random((3, n, n)) < 0.3
    graph[:, 0, 1], graph[:, 1, 0] = True, False
    return rng.integers(levels, size=(3, n, n)) - graph * 1.0 * (seed % 3 - 1), graph


@given(st.integers(0, 999), st.integers(2, 8), st.sampled_from([1, 3, 1000]), st.none() | st.integers(2, 80))
def test_the_scan_matches_trying_every_threshold(seed, n, levels, grid):
    scores, graph = random_runs(seed, n, levels)
    result, pairs = evaluate(scores, graph, threshold_grid=grid), ~np.eye(n, dtype=bool)
    for run, (values, truth) in enumerate(zip(scores[:, pairs], graph[:, pairs], strict=True)):
        cuts = np.quantile(values, np.linspace(0, 1, grid)) - 1e-9 if grid else values
        tried = [literal(values, truth, values >= cut) for cut in cuts]
        best = max(tried, key=lambda rates: (round(rates[2], 12), rates[3]))
        np.testing.assert_allclose([field[run] for field in result[:5]], best)
        assert result.average_precision[run].item() == pytest.approx(average_precision_score(truth, values))


def test_a_methods_own_selection_is_judged_as_it_stands():
    scores, graph = random_runs(1, 6, 1000)
    result, pairs = evaluate(scores, graph, selected=scores > 400), ~np.eye(6, dtype=bool)
    expected = [
        literal(values, truth, values > 400)
        for values, truth in zip(scores[:, pairs], graph[:, pairs], strict=True)
    ]
    np.testing.assert_allclose(torch.stack(result[:5], -1), expected)


def test_an_empty_selection_has_no_precision_and_zero_f1():
    result = evaluate(np.ones((3, 3)), np.eye(3, k=1), selected=np.zeros((3, 3)))
    assert result.precision.isnan()
    assert (result.recall, result.f1, result.links, result.true_links) == (0, 0, 0, 2)


def test_a_failed_run_is_nan_and_spoils_no_other():
    scores, graph = random_runs(2, 5, 1000)
    clean = torch.stack(evaluate(scores, graph))
    scores[1, 2, 3] = scores[0, 1, 1] = np.nan
    result = torch.stack(evaluate(scores, graph))
    assert result[:, 1].isnan().all()
    assert torch.equal(result[:, ::2], clean[:, ::2])


def test_evaluation_stays_on_its_device_and_never_waits():
    scores, graph = map(torch.tensor, random_runs(0, 5, 9))
    with no_stray_tensors(), CountSyncs() as count:
        result = evaluate(scores, graph, threshold_grid=10)
    assert count.syncs == 0
    assert result.f1.device == scores.device


def test_mismatched_shapes_are_refused():
    with pytest.raises(InputError, match="graph has shape"):
        evaluate(np.zeros((2, 3, 3)), np.zeros((4, 4)))


@pytest.mark.gpu
def test_cuda_evaluates_as_the_cpu_does():
    scores, graph = map(torch.tensor, random_runs(0, 12, 20))
    torch.testing.assert_close(
        torch.stack(evaluate(scores.cuda(), graph)).cpu(), torch.stack(evaluate(scores, graph))
    )
