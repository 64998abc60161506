"""Simulated paths against enumerated laws."""

import numpy as np
import pytest
from markov_cases import CASES, chain_of, probability
from scipy import stats

import symcount as sc

INAR = {"alpha": 0.5, "lam": 2}


def assert_frequencies(paths, name):
    """Of the first three values, each 0, 1 or more."""
    cells = list(np.ndindex(2, 2, 2))
    expected = np.array([probability(chain_of(name), cell) for cell in cells])
    found = np.array([(paths[:, :3] == cell).all(axis=1).sum() for cell in cells])
    assert (
        stats.chisquare([*found, len(paths) - found.sum()], len(paths) * np.append(expected, 1 - expected.sum()))[1]
        > 1e-4
    )


@pytest.mark.parametrize("chain_from", [0, np.inf], ids=["by a chain if possible", "draw by draw"])
@pytest.mark.parametrize("name", CASES)
def test_paths_are_stationary_from_the_first_value(name, chain_from, monkeypatch):
    monkeypatch.setattr("numeric.simulation._CHAIN_FROM", chain_from)
    text, params = CASES[name][:2]
    paths = sc.simulate(text, params, 3, paths=40_000, seed=1)
    assert_frequencies(paths, name)
    square = chain_of(name).mean(("X", 0, np.square))
    assert abs(np.square(paths[:, 0]).mean() - square) < 4 * np.square(paths[:, 0]).std() / 200


@pytest.mark.parametrize("name", ["negative binomial", "mixtures", "copies"])
def test_short_calls_which_use_no_tables(name):
    text, params = CASES[name][:2]
    model, generator = sc.Model(text), np.random.default_rng(1)
    assert_frequencies(np.vstack([sc.simulate(model, params, 3, 100, generator) for _ in range(150)]), name)


def test_a_long_path_has_the_right_tail_and_dependence():
    x = sc.simulate("inar1-geometric", {"alpha": 0.4, "pi": 0.5}, 4_000_000, seed=1)
    assert np.mean(x >= 12) == pytest.approx(0.5**12, rel=0.15)
    assert [np.corrcoef(x[h:], x[:-h])[0, 1] for h in (1, 2)] == pytest.approx([0.4, 0.16], abs=0.003)


def test_real_valued_state():
    x = sc.simulate("ingarch11", {"w": 1, "alpha": 0.3, "beta": 0.4}, 400_000, seed=1)
    assert x.mean() == pytest.approx(1 / 0.3, rel=0.01)
    assert x.var() == pytest.approx(0.6 / 0.51 / 0.3, rel=0.02)
    assert np.corrcoef(x[1:], x[:-1])[0, 1] == pytest.approx(0.3 * (1 - 0.4 * 0.7) / 0.6, abs=0.01)


@pytest.mark.parametrize(("alpha", "mean"), [(0.99, 20), (0.5, 300), (0.5, 1e9)])
def test_persistent_and_large_counts(alpha, mean):
    first = sc.simulate("inar1", {"alpha": alpha, "lam": mean * (1 - alpha)}, 1, paths=3000, seed=1)
    assert abs(first.mean() - mean) < 4 * (mean / 3000) ** 0.5
    assert first.var() == pytest.approx(mean, rel=0.1)


def test_seeds_and_shapes():
    x = sc.simulate("inar1", INAR, 50, seed=7)
    assert x.shape == (50,) and x.dtype == np.int64
    assert (x == sc.simulate("inar1", INAR, 50, seed=np.random.default_rng(7))).all()
    assert (x != sc.simulate("inar1", INAR, 50, seed=8)).any()
    assert sc.simulate("inar1", INAR, 50, paths=1).shape == (1, 50)


@pytest.mark.parametrize(
    ("model", "params", "options", "cause"),
    [
        ("inarch1", {"alpha": 1.2, "beta": 1}, {}, "not stationary"),
        ("inar1", {"alpha": 0.5, "lam": 1e15}, {}, "exploded"),
        ("inar1", {"alpha": 0.5}, {}, "lam"),
        ("inar1", INAR, {"paths": 0}, "paths"),
        ("inar1", INAR, {"seed": -1}, "seed"),
        ("inar1-generic", {"alpha": 0.5, "mu": 1, "s2": 2}, {}, "IID"),
    ],
)
def test_refusals(model, params, options, cause):
    with pytest.raises(sc.SymcountError, match=cause):
        sc.simulate(model, params, 10, **options)


def test_a_table_reaches_past_a_gap():
    model = "pmf G(k | w, l) = w*kronecker(k, 0) + (1 - w)*exp(-l)*l^k/factorial(k), 0 < w < 1, l > 0; X[t] ~ G(w, l)"
    assert sc.simulate(model, {"w": 0.6, "l": 150}, 10_000, seed=1).mean() == pytest.approx(60, rel=0.05)
