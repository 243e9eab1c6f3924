import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from odni_torch.execution.seeds import Streams
from odni_torch.simulation import SimulationOptions, simulate
from odni_torch.simulation.cross_garch import MAX_PERSISTENCE, cross_garch, draw_model, spectral_radius

CPU = torch.device("cpu")
RNG = np.random.default_rng(0)


def literal(phi, a, b, constant, clip, y, noise):
    """Eqs. 1-4 one day at a time."""
    variance = level = constant / (1 - (a + b).sum(1))
    path = []
    for epsilon in noise:
        gamma = np.sqrt(variance) * np.clip(epsilon, -clip, clip)
        y = phi @ y + gamma
        variance = np.minimum(constant + a @ gamma**2 + b @ variance, clip**2 * level)
        path.append(y)
    return np.array(path)


@pytest.mark.parametrize("burn_in", [0, 130])
def test_each_run_of_a_mixed_batch_follows_the_equations(burn_in):
    settings = [
        {},
        {"noise": "normal", "coupling": 0.3, "volatility_scale": 0.0, "start": [1, 2, 3, 4]},
        {"df": 3, "volatility_scale": 1.0, "clip": 1.1, "density": 1.0},
        {"template": RNG.normal(size=(4, 4)), "shock_weights": RNG.random((4, 4)), "volatility_scale": 2},
    ]
    runs = [SimulationOptions(assets=4, length=300, burn_in=burn_in, **each) for each in settings]
    streams = Streams.of(0, range(4), CPU)
    returns, model = cross_garch(runs, streams)[0], draw_model(runs, streams)
    for k, run in enumerate(runs):
        noise = streams[[k]].child("noise").noise(300 + burn_in, 4, df=run.df if run.noise == "t" else None)
        matrices = (part[k].numpy() for part in (model.phi, model.a, model.b))
        start = np.array(run.start or model.start[k].numpy())
        expected = literal(*matrices, run.base_variance, run.clip, start, noise[0].numpy())
        np.testing.assert_allclose(returns[k], expected[burn_in:], atol=1e-12)


@pytest.mark.parametrize("coupling", [1, 30])
def test_segments_that_step_together_follow_the_equations_across_blocks(coupling):
    run = SimulationOptions(assets=3, length=2100, burn_in=70, volatility_scale=0.13, coupling=coupling, df=3)
    streams = Streams.of(0, [0], CPU)
    returns, model = cross_garch([run], streams)[0][0], draw_model([run], streams)
    noise = streams.child("noise").noise(2170, 3, df=3.0)[0].numpy()
    matrices = (part[0].numpy() for part in (model.phi, model.a, model.b))
    expected = literal(*matrices, run.base_variance, run.clip, model.start[0].numpy(), noise)
    np.testing.assert_allclose(returns, expected[70:], rtol=0, atol=1e-13)


def test_a_regression_recovers_the_given_template_and_its_direction():
    template = np.array([[0.1, 0.4, 0.0], [0.0, 0.0, 0.0], [-0.6, 0.0, 0.2]])
    returns, graph = simulate(template=template, coupling=0.5, runs=4, length=5000)
    y = returns.numpy()
    phi = np.linalg.lstsq(y[:, :-1].reshape(-1, 3), y[:, 1:].reshape(-1, 3))[0].T
    np.testing.assert_allclose(phi, 0.5 * template, atol=0.025)
    assert graph[0].nonzero().tolist() == [[0, 1], [2, 0]]


def test_only_unstable_runs_are_rescaled():
    runs = [SimulationOptions(), SimulationOptions(coupling=30, volatility_scale=5)]
    model = draw_model(runs, Streams.of(0, [0, 0], CPU))
    np.testing.assert_array_equal(model.phi[0].diagonal(), 0.1)
    assert np.abs(np.linalg.eigvals(model.phi[1].numpy())).max() == pytest.approx(MAX_PERSISTENCE)
    np.testing.assert_allclose((model.a + model.b).sum(-1).amax(-1), [0.095, MAX_PERSISTENCE])


@given(seed=st.integers(0, 999), n=st.integers(2, 12), density=st.floats(0, 1))
def test_spectral_radius_matches_numpy(seed, n, density):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(n, n)) * (rng.random((n, n)) < density)
    expected = np.abs(np.linalg.eigvals(matrix)).max()
    assert spectral_radius(torch.tensor(matrix)[None]).item() == pytest.approx(expected, abs=1e-4)


def test_a_long_chain_is_stable_although_its_powers_first_grow():
    chain = 0.1 * np.eye(40) + 0.9 * np.eye(40, k=-1)
    assert spectral_radius(torch.tensor(chain)[None]).item() < MAX_PERSISTENCE


def test_random_templates_have_the_stated_density_and_weights():
    phi = draw_model([SimulationOptions(density=0.3)] * 300, Streams.of(0, range(300), CPU)).phi
    weights = phi[:, ~torch.eye(10, dtype=torch.bool)]
    assert (weights != 0).double().mean() == pytest.approx(0.3, abs=0.01)
    assert [weights.min(), weights.max()] == pytest.approx([-0.18, 0.18], abs=0.001)
