"""Estimators against textbook formulas, direct maximisation and their failure reports."""

import numpy as np
import pandas as pd
import pytest
from markov_cases import CASES
from scipy import optimize, stats

import symcount as sc

INAR = {"alpha": 0.5, "lam": 2}
METHODS = ("ml", "cml", "yw", "mom", "gmm", "cls")


@pytest.fixture(scope="module")
def x():
    return sc.simulate("inar1", INAR, 400, seed=1)


def values(mapping):
    return np.array([*mapping.values()])


def curvature(function, point, step=1e-3):
    def mixed(u, v):
        return sum(i * j * function(point + i * u + j * v) for i in (1, -1) for j in (1, -1)) / (4 * step**2)

    return np.array([[mixed(u, v) for u in step * np.eye(len(point))] for v in step * np.eye(len(point))])


@pytest.mark.parametrize("method", ["ml", "cml"])
def test_likelihood_fit_is_the_direct_maximum(x, method):
    kept = np.arange(x.max() + 1)[:, None]

    def loss(point):
        alpha, lam = point
        steps = (stats.binom.pmf(kept, x[:-1], alpha) * stats.poisson.pmf(x[1:] - kept, lam)).sum(axis=0)
        return -np.log(steps).sum() - (method == "ml") * stats.poisson.logpmf(x[0], lam / (1 - alpha))

    best = optimize.minimize(loss, [0.5, 2], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10})
    fit = sc.fit("inar1", x, method)
    assert values(fit.params) == pytest.approx(best.x, rel=1e-5)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-8)
    assert fit.cov.to_numpy() == pytest.approx(np.linalg.inv(curvature(loss, best.x)), rel=1e-3)
    assert fit.aic == pytest.approx(4 + 2 * best.fun)


@pytest.mark.parametrize("method", ["yw", "cls"])
def test_moment_fits_have_the_textbook_values_and_errors(x, method):
    centred = x - x.mean()
    alpha = centred[1:] @ centred[:-1] / (centred @ centred)
    alpha, lam = (alpha, (1 - alpha) * x.mean()) if method == "yw" else np.polyfit(x[:-1], x[1:], 1)
    variances = [alpha * (1 - alpha) ** 2 / lam + 1 - alpha**2, lam + lam**2 * (1 + alpha) / (1 - alpha)]
    fit = sc.fit("inar1", x, method)
    assert values(fit.params) == pytest.approx([alpha, lam])
    assert values(fit.se) ** 2 * len(x) == pytest.approx(variances)


def test_own_moments_and_gmm(x):
    zeros = sc.fit("iid", x, "mom", moments=["P(X[t] = 0)"])
    share = (x == 0).mean()
    assert zeros.params["lam"] == pytest.approx(-np.log(share))
    assert zeros.se["lam"] ** 2 == pytest.approx((1 - share) / share / len(x))
    # The mean is efficient for a Poisson law, so the variance adds nothing to it.
    both = sc.fit("iid", x, "gmm", moments=["E(X[t])", "Var(X[t])"])
    assert both.se["lam"] ** 2 == pytest.approx(both.params["lam"] / len(x))
    assert both.overidentification["df"] == 1


def test_errors_come_from_the_chain_where_the_formulas_are_too_large():
    text, params = CASES["two lags"]
    series = sc.simulate(text, params, 4000, seed=2)
    design = np.column_stack([np.ones(len(series) - 3), series[2:-1], series[:-3]]) * 3
    influence = np.linalg.pinv(design)
    sandwich = influence * (series[3:] - design @ influence @ series[3:])
    found = sc.fit(text, series, "cls", {"n": 3}).se
    assert values(found) == pytest.approx(np.sqrt(np.square(sandwich).sum(axis=1)), rel=0.05)


@pytest.mark.parametrize("name", ["hidden Markov", "moving average", "own pgf", "seasonal"])
def test_fit_with_gaps_is_a_maximum_with_its_curvature(name):
    text, params = CASES[name][:2]
    series = sc.simulate(text, params, 300, seed=4).astype(float)
    series[[0, 20, 21, 150, 299]] = np.nan
    fit = sc.fit(text, series)
    assert not fit.flags and fit.nobs == 295
    assert fit.loglik >= sc.loglik(text, params, series)
    information = -curvature(lambda point: sc.loglik(text, dict(zip(fit.params, point)), series), values(fit.params))
    assert values(fit.se) == pytest.approx(np.sqrt(np.diag(np.linalg.inv(information))), rel=2e-3)


def test_least_squares_through_a_filter():
    series = sc.simulate("ingarch11", {"w": 1, "alpha": 0.3, "beta": 0.4}, 500, seed=1)

    def errors(point):
        w, alpha, beta = point
        means = [w / (1 - alpha - beta)]
        for value in series[:-1]:
            means.append(w + alpha * value + beta * means[-1])
        return (series - means)[1:]

    best = optimize.least_squares(errors, [1, 0.3, 0.4], ftol=1e-14, xtol=1e-14)
    fit = sc.fit("ingarch11", series, "cls")
    assert values(fit.params) == pytest.approx(best.x, rel=1e-3)
    assert values(fit.se) == pytest.approx(np.linalg.norm(np.linalg.pinv(best.jac) * best.fun, axis=1), rel=1e-2)


def test_least_squares_takes_what_the_mean_leaves_out_from_the_squared_errors():
    text = "M[t] = w + a*X[t-1] + b*M[t-1]; X[t] ~ NegativeBinomial(r, r/(r + M[t]))"
    series = sc.simulate(text, {"w": 1, "a": 0.3, "b": 0.4, "r": 4}, 600, seed=1)

    def means(w, a, b):
        found = [w / (1 - a - b)]
        for value in series[:-1]:
            found.append(w + a * value + b * found[-1])
        return np.array(found[1:])

    def terms(point):
        mean = means(*point[:3])
        errors, slopes = series[1:] - mean, optimize.approx_fprime(point[:3], lambda p: means(*p)).T
        return np.vstack([slopes * errors, mean**2 * (errors**2 - mean - mean**2 / point[3])]), slopes, mean

    fit = sc.fit(text, series, "cls")
    point = np.array([fit.params[name] for name in "wabr"])
    scores, slopes, mean = terms(point)
    assert (np.abs(scores.sum(axis=1)) < 1e-4 * np.linalg.norm(scores, axis=1)).all()
    bread = np.zeros((4, 4))
    bread[:3, :3] = slopes @ slopes.T
    bread[3] = (
        *(slopes @ (mean**2 * (2 * (series[1:] - mean) + 1 + 2 * mean / point[3]))),
        -sum(mean**4) / point[3] ** 2,
    )
    expected = np.linalg.norm(np.linalg.solve(bread, scores), axis=1)
    assert [fit.se[name] for name in "wabr"] == pytest.approx(expected, rel=1e-3)


def test_a_scaled_probability_bounds_the_recursion_that_feeds_it():
    scaled = "M[t] = w + a*X[t-1] + b*M[t-1]; X[t] ~ Binomial(20, M[t]/20)"
    series = sc.simulate(scaled, {"w": 2, "a": 0.3, "b": 0.4}, 300, seed=1)
    fit, plain = (
        sc.fit(scaled, series),
        sc.fit("P[t] = w/20 + a*X[t-1]/20 + b*P[t-1]; X[t] ~ Binomial(20, P[t])", series),
    )
    assert not fit.flags
    assert fit.params == pytest.approx(plain.params, rel=1e-4)


def test_an_estimate_outside_a_region_without_interior_is_flagged():
    series = sc.simulate("inar1", {"alpha": 0.5, "lam": 2}, 200, seed=1)
    fit = sc.fit("X[t] = thin(a, X[t-1]) + Poisson(lam + b); b >= 0; b/20 <= 0; lam <= 1", series)
    assert fit.admissible == (fit.params["b"] < 1e-12)


@pytest.mark.parametrize("seed", [0, 1])
def test_default_starts_find_what_many_find_and_always_the_same(seed):
    text, params = CASES["bilinear"]
    series = sc.simulate(text, params, 150, seed=seed)
    fit = sc.fit(text, series)
    assert fit.loglik >= sc.fit(text, series, starts=60).loglik - 1e-6
    assert fit.params == sc.fit(text, series).params


def test_epidemic_peaks_under_a_persistent_model():
    series = [0, 1, 0, 2, 9, 60, 400, 1800, 5000, 7000, 5200, 2000, 500, 70, 8, 1, *[0, 1, 0, 0] * 50]
    fit = sc.fit("inarch1", series)
    assert not fit.flags and fit.loglik == pytest.approx(sc.loglik("inarch1", fit.params, series))
    assert fit.loglik >= sc.loglik("inarch1", sc.fit("inarch1", series, "cml").params, series)


@pytest.mark.parametrize("method", METHODS)
def test_fixed_parameters(x, method):
    fit = sc.fit("inar1", x, method, {"alpha": 0.5})
    assert fit.params["alpha"] == 0.5 and list(fit.se) == ["lam"]
    assert fit.params["lam"] == pytest.approx(x.mean() / 2, rel=0.03)


def test_negative_autocorrelation():
    series = [0, 4, 1, 5, 0, 3, 1, 6] * 10
    raw, held = sc.fit("inar1", series, "yw"), sc.fit("inar1", series)
    assert raw.params["alpha"] < 0 and not raw.admissible
    assert held.params == pytest.approx({"alpha": 0, "lam": 2.5}, abs=1e-5)
    assert "boundary" in held.flags and np.isnan(held.se["alpha"])
    with pytest.raises(sc.SymcountError, match="outside the region"):
        raw.forecast()


@pytest.mark.parametrize("method", ["ml", "yw"])
def test_underdispersion_reports_the_poisson_boundary(method):
    series = sc.simulate("binomial-ar1", {"n": 5, "pi": 0.5, "rho": 0.3}, 200, seed=1)
    assert "Poisson boundary" in " ".join(sc.fit("inar1-nb", series, method).flags.values())


def test_parameters_that_the_data_leave_open_get_no_error():
    product = sc.fit("X[t] ~ Poisson(a*b); a > 0; b > 0", sc.simulate("iid", {"lam": 3}, 100, seed=1))
    assert "unidentified" in product.flags and np.isnan(values(product.se)).all()
    text, params, _ = CASES["mixtures"]
    ridge = sc.fit(text, sc.simulate(text, params, 400, seed=1))
    assert ridge.params["u"] > 1e4 and ridge.flags and np.isnan(ridge.se["u"])


def test_errors_are_refused_where_their_moments_do_not_exist():
    params = {"a": 0.3, "b": 0.1, "theta": 0.6, "delta": 0.4, "mu": 2}
    fixed = {name: value for name, value in params.items() if name != "a"}
    fit = sc.fit("bilinear", sc.simulate("bilinear", params, 500, seed=1), "mom", fixed, moments=["E(X[t]^2)"])
    assert np.isnan(fit.se["a"]) and "order 4" in fit.flags["no-standard-errors"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("series", "cause"), [([3] * 20, "constant"), ([1, 2], "too short")])
def test_unusable_series(method, series, cause):
    with pytest.raises(sc.SymcountError, match=cause):
        sc.fit("inar1", series, method)


def test_bootstrap_agrees_with_the_limit_law(x):
    fit = sc.fit("inar1", x, "cml")
    assert values(fit.bootstrap(300, seed=1).se) == pytest.approx(values(fit.se), rel=0.15)


def test_compare_uses_full_likelihoods(x):
    ranking = sc.compare(["iid", sc.fit("inar1", x, "cml"), "binomial-ar1"], x, {"n": 3}).ranking
    assert [row["model"] for row in ranking] == ["inar1", "iid", "binomial-ar1"]
    assert ranking[0]["loglik"] == sc.fit("inar1", x).loglik
    assert ranking[1]["bic"] == pytest.approx(np.log(len(x)) - 2 * stats.poisson.logpmf(x, x.mean()).sum())
    assert "bound" in ranking[2]["flags"]


def test_results_keep_the_index(x):
    series = pd.Series(x, pd.period_range("1990-01", periods=len(x), freq="M"))
    fit = sc.fit("inar1", series)
    assert fit.residuals.index.equals(series.index)
    assert fit.forecast(2).index[0] == series.index[-1] + 1
    assert "alpha" in str(fit) and "tabular" in fit.to_latex() and len(fit.to_frame()) == 2


def test_lags_one_and_twelve_have_a_stationary_law_and_a_test_though_no_chain():
    model, point = "X[t] = thin(a, X[t-1]) + thin(b, X[t-12]) + Poisson(lam)", {"a": 0.3, "b": 0.3, "lam": 1}
    law = sc.stationary_law(model, point)
    assert law @ np.arange(len(law)) ** 2 == pytest.approx(sc.lambdify(sc.derive(model, "E(X[t]^2)"))(point), rel=1e-9)
    x = sc.simulate(model, point, 300, seed=1)
    assert sc.gof(model, x, known=point).calibration == "bootstrap"
    with pytest.raises(sc.LimitError, match="cml"):
        sc.fit(model, x)


def test_a_law_whose_moments_are_infinite_sums():
    model = """pmf GP(k | l, th) = l*(l + th*k)^(k - 1)*exp(-l - th*k)/factorial(k), l > 0, 0 <= th < 1
    X[t] = thin(a, X[t-1]) + GP(l, th)"""
    x = np.asarray(sc.dataset("strikes"))
    a, l, th = (sc.fit(model, x, "yw").params[name] for name in ("a", "l", "th"))  # noqa: E741
    mean, variance = l / (1 - th), l / (1 - th) ** 3
    assert (mean / (1 - a), (variance + a * mean) / (1 - a**2)) == pytest.approx((x.mean(), x.var()), rel=1e-6)
    assert not sc.fit(model, x).flags


def test_a_compound_of_a_law_with_no_mass_at_zero():
    model = "pgf G(z | p) = (1 - p)*z/(1 - p*z), 0 < p < 1; X[t] = thin(a, X[t-1]) + compound(Poisson(m), G(p))"
    same = "N[t] ~ Poisson(m); X[t] = thin(a, X[t-1]) + N[t] + NegativeBinomial(N[t], 1 - p)"
    x = sc.simulate(same, {"a": 0.4, "m": 1, "p": 0.3}, 100, seed=1)
    assert sc.fit(model, x, "cml").params == pytest.approx(sc.fit(same, x, "cml").params, abs=1e-5)


@pytest.mark.parametrize("method", ["ml", "cml"])
def test_an_impossible_value_is_named(method):
    with pytest.raises(sc.DataError, match="rules out the 3 at position 7"):
        sc.fit("X[t] = thin(a, X[t-1]) + Bernoulli(p)", [1, 0, 1, 2, 1, 0, 3, 2, 1, 0], method)


def test_intervals_that_leave_the_region_are_pointed_out():
    assert "for a reach outside" in str(sc.fit("X[t] = thin(a, X[t-1]) + Poisson(m)", sc.dataset("discoveries")[:40]))
    assert "reach outside" not in str(sc.fit("inar1", sc.dataset("strikes")))


@pytest.mark.parametrize("far", [300, 3000])
def test_moments_of_a_law_with_two_distant_humps(far):
    hump = f"{far}*({far} + k/5)^(k - 1)*exp(-{far} - k/5)/factorial(k)"
    model = f"pmf G(k | l) = 0.99*exp(-l)*l^k/factorial(k) + 0.01*{hump}, l > 0; X[t] ~ G(l)"
    assert sc.fit(model, ([2] * 99 + [far * 5 // 4]) * 10, "yw").params["l"] == pytest.approx(2)
    assert sc.lambdify(sc.derive(model, "E(X[t])"))(l=2) == pytest.approx(1.98 + far / 80)


def test_refits_come_back_from_a_limiting_law():
    fit = sc.fit("inar1-nb", sc.simulate("inar1", INAR, 150, seed=0))
    assert "boundary" in fit.flags
    fresh = [sc.fit("inar1-nb", x).params["p"] for x in sc.simulate("inar1-nb", fit.params, 150, paths=20, seed=3)]
    assert min(fresh) < 0.95
    assert fit.bootstrap(20, seed=3).estimates[:, fit.estimator.free.index("p")] == pytest.approx(fresh, abs=1e-3)


def test_any_cell_of_a_markov_row_may_be_the_implied_one():
    rows = ", ".join(f"[p{i}0, p{i}1, p{i}2, 1 - p{i}0 - p{i}1 - p{i}2]" for i in range(4))
    model, x = f"S[t] ~ Markov({rows}); X[t] ~ Poisson(select(S[t], l0, l1, l2, l3))", sc.dataset("strikes")
    assert sc.fit(model, x).loglik == pytest.approx(sc.fit("hmm(m=4)", x).loglik, abs=0.01)
