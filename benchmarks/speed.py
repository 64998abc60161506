"""symcount against the yardsticks and other packages: CPU time in one run. Prints a Markdown table.

Usage: python benchmarks/speed.py [derive] [simulate] [fit] [packages] [start]
"""

import importlib
import logging
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import yardsticks
from sympy.core.cache import clear_cache
from timing import cpu_seconds, shown

import symcount as sc

INAR1 = "X[t] = thin(alpha, X[t-1]) + Poisson(lam)"
BILINEAR = "X[t] = dthin(a, theta, X[t-1]) + dthin(b, delta, X[t-1]*e[t-1]) + e[t]; e[t] ~ Poisson(mu)"
POINT = {"alpha": 0.5, "lam": 2}
# A fresh interpreter, with the libraries imported and nothing derived or parsed.
COLD = """
import time, symcount as sc, yardsticks
sc.Model, sc.derive, sc.lambdify
began = time.process_time()
{}
print(time.process_time() - began)
"""


def cold(code, repeats=5):
    command = [sys.executable, "-c", COLD.format(code)]
    runs = (subprocess.run(command, capture_output=True, check=True, cwd=Path(__file__).parent) for _ in range(repeats))
    return float(np.median([float(run.stdout) for run in runs]))


def process(*command):
    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *command], capture_output=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return float(np.median([once() for _ in range(4)][1:]))


def derive():
    ours = f"sc.lambdify(sc.derive(sc.Model({BILINEAR!r}), 'E(X[t]^{{}})'))"
    usual = cold("yardsticks.bilinear_moment(4)", 1)
    yield "derive and compile the bilinear E(X⁴), cold", cold(ours.format(4)), usual, "expand and factor", 100
    yield "the same for E(X⁸)", cold(ours.format(8), 3), None, "", None
    from derivations.catalogue import names

    def sheet(name):
        clear_cache()
        return cpu_seconds(lambda: str(sc.properties(sc.Model(sc.catalogue(name).text))), 1, warm=False), name

    seconds, name = max(map(sheet, names()))
    yield f"the slowest catalogue model's properties sheet ({name})", seconds, None, "", None
    yield "both audits, cold", cold("sc.audit('bilinear'), sc.audit('marginal-gof')", 1), None, "", None


def simulate():
    usual = cpu_seconds(lambda: yardsticks.inar1_paths(0.5, 2, 500, 10_000), 3)
    yield "simulate 10,000 × 500", cpu_seconds(lambda: sc.simulate(INAR1, POINT, 500, 10_000)), usual, "NumPy", 5
    yield (
        "simulate one path of 5 million",
        cpu_seconds(lambda: sc.simulate(INAR1, POINT, 5 * 10**6)),
        usual,
        "NumPy, as above",
        5,
    )


def fit():
    def series(length, lam=2):
        return sc.simulate(INAR1, {"alpha": 0.5, "lam": lam}, length, seed=length)

    def timed(model, x, method):
        return cpu_seconds(lambda: sc.fit(model, x, method).params)

    x, words = series(500), "SciPy's ML fit"
    one = cpu_seconds(lambda: yardsticks.inar1_cml(x))
    yield "conditional ML, T = 500", timed(INAR1, x, "cml"), one, words, 10
    for name, y, goal in (("T = 10,000", series(10_000), 100), ("T = 500, mean 50", series(500, 25), 20)):
        yield (
            f"conditional ML, {name}",
            timed(INAR1, y, "cml"),
            cpu_seconds(lambda y=y: yardsticks.inar1_cml(y), 3),
            words,
            goal,
        )
    words = "SciPy's INAR(1) fit, T = 500"
    yield "Yule–Walker, T = 500", timed(INAR1, x, "yw"), one, words, 120
    fitted = sc.fit(INAR1, x, "yw")
    yield "Pearson test of a fitted INAR(1)", cpu_seconds(lambda: fitted.gof().pvalue), one, words, 10
    others = {
        "INAR(2)": ("inar2-independent", {"a1": 0.3, "a2": 0.2, "lam": 2}),
        "negative binomial INAR(1)": ("inar1-nb", {"alpha": 0.5, "r": 2, "p": 0.5}),
    }
    for name, (model, point) in others.items():
        text = sc.catalogue(model).text
        yield f"conditional ML, {name}", timed(text, sc.simulate(text, point, 500, seed=1), "cml"), one, words, 1
    fitted = sc.fit(INAR1, x, "cml")
    yield "bootstrap of 500 ML refits", cpu_seconds(lambda: fitted.bootstrap(500), 3), 500 * one, "500 such fits", 20
    y = sc.simulate(BILINEAR, {"a": 0.3, "b": 0.1, "theta": 0.5, "delta": 0.2, "mu": 0.9}, 500, seed=1)
    yield "bilinear exact ML, all starts", timed(BILINEAR, y, "ml"), 20 * one, "20 such fits", 1


def packages():
    gx2, hmm = importlib.import_module("gx2"), importlib.import_module("hmmlearn.hmm")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for states, means in ((2, (2, 7)), (3, (2, 7, 15))):
        model = sc.catalogue("hmm", states)
        point = dict.fromkeys(model.parameters, 0.1) | {f"l{i}": mean for i, mean in enumerate(means)}
        x, starts = sc.simulate(model, point, 1000, seed=1), 10

        def theirs(x=x, states=states, starts=starts):
            for seed in range(starts):
                hmm.PoissonHMM(states, n_iter=500, implementation="scaling", random_state=seed).fit(x[:, None])

        ours = cpu_seconds(lambda model=model, x=x, starts=starts: sc.fit(model.text, x, starts=starts), 3)
        yield (
            f"hidden Markov fit, {states} states, per start",
            ours / starts,
            cpu_seconds(theirs, 3) / starts,
            "hmmlearn",
            2,
        )
    for count in (10, 50):
        w = 1 + 2 * 0.5 ** np.arange(count)
        q, ones = 2.0 * w.sum(), np.ones(count, int)
        theirs = cpu_seconds(lambda w=w, q=q, ones=ones: gx2.cdf(q, w, ones, 0 * w, 0, 0, side="upper"))
        yield (
            f"weighted χ² tail, {count} weights",
            cpu_seconds(lambda w=w, q=q: sc.WeightedChi2(w).sf(q)),
            theirs,
            "gx2",
            20,
        )


def start():
    imports = process("-c", "import sympy, scipy.stats, pandas")
    yield "symcount --help", process("-m", "symcount", "--help"), None, "", None
    gof = process("-m", "symcount", "gof", INAR1, "strikes", "--method", "yw")
    yield "symcount gof, whole process", gof, 1.5 * imports, "1.5 × importing SymPy, scipy.stats and pandas", 1


if __name__ == "__main__":
    print("| Job | symcount | Yardstick | Its time | Ratio | Goal |\n| --- | ---: | --- | ---: | ---: | ---: |")
    for group in (derive, simulate, fit, packages, start):
        for job, ours, theirs, words, goal in group() if group.__name__ in (sys.argv[1:] or [group.__name__]) else ():
            ratio = "" if theirs is None else f"{theirs / ours:.3g}×"
            met = "" if goal is None else f"{goal}×" + ("" if theirs / ours >= goal else ", missed")
            print(f"| {job} | {shown(ours)} | {words} | {shown(theirs)} | {ratio} | {met} |", flush=True)
