"""The fast compiled loops against the plain routes that they stand in for."""

import numpy as np
import pytest
import sympy as sp

from derivations.markov.logarithms import Share, TimesLog
from numeric.bytecode import tabulated
from numeric.chain import sweeps
from numeric.floats import fast


@pytest.mark.parametrize("length", [0, 1, 7, 700])
def test_bytecode_agrees_with_numpy(length):
    a, b, n, k = symbols = sp.symbols("a b n k")
    outputs = [
        *(sp.S(3) / 7, a, k, a**-3 * (n - k) ** 5, sp.exp(-a * k) * (1 + n) ** b, sp.log(b + n)),
        *(sp.Min(a, k, 2), sp.Max(a * n, k), sp.KroneckerDelta(n, k), TimesLog(k, a * n), Share(k, b * n)),
    ]
    columns = np.random.default_rng(length).integers(0, 4, (2, length)).astype(float)
    with np.errstate(all="ignore"):
        expected = np.broadcast_arrays(*fast(symbols, outputs)(np.float64(0.3), np.float64(1.7), *columns))
    np.testing.assert_allclose(tabulated(symbols, outputs)(np.array([0.3, 1.7]), columns), expected, rtol=1e-14)


@pytest.mark.parametrize("spread", [1, 30, 150, 1000])
def test_the_plain_scan_is_right_or_declines(spread):
    """Chances as far apart as e^-spread, and some impossible, so that a lost state can come to matter."""
    generator, answered = np.random.default_rng(spread), 0
    source, target = (np.tile(index.ravel(), 4) for index in np.indices((3, 3)))
    for _ in range(300):
        edge, start = generator.integers(0, 4, 25), -spread * generator.random(3)
        logs = np.where(generator.random(36) < 0.45, -np.inf, -spread * generator.random(36))
        links, weights = (edge, 9 * np.arange(5), source, target, 3 * np.arange(27)), start
        for e in edge:
            weights = np.logaddexp.reduce(weights[:, None] + logs.reshape(4, 3, 3)[e])
        exact, _, *visits = sweeps.log_scan(links, logs, start)
        assert exact == pytest.approx(np.logaddexp.reduce(weights), rel=1e-13)
        value, *found = sweeps.scan(links, logs, start)
        if not np.isnan(value):
            answered += 1
            assert value == pytest.approx(exact, rel=1e-13)
            np.testing.assert_allclose(np.concatenate(found), np.concatenate(visits), atol=1e-9)
    assert answered > 200 or spread > 30
