"""How often 95% Wald intervals cover the truth at T = 1,000. Prints a Markdown table.

python benchmarks/interval_coverage.py [--scale 1] [--workers 1]
"""

import argparse
import sys
import time

import symcount as sc

LENGTH = 1000
SEED = 1
QUICK = dict.fromkeys(("yw", "mom", "cls"), 2000)
# The two labellings of the hidden states fit equally well, so one is ruled out.
ORDERED_HMM = f"{sc.catalogue('hmm2').text}\nl0 < l1"

# A name, the model if it is not the catalogue's, its parameters, and the replications for each estimator.
SETTINGS = [
    ("inar1", None, {"alpha": 0.5, "lam": 2}, QUICK | {"gmm": 600, "cml": 2000, "ml": 2000}),
    ("inar1-nb", None, {"alpha": 0.4, "r": 2, "p": 0.5}, QUICK | {"gmm": 400, "cml": 1000, "ml": 600}),
    ("inarch1", None, {"beta": 1, "alpha": 0.5}, QUICK | {"gmm": 600, "cml": 2000, "ml": 1000}),
    ("binomial-ar1", None, {"n": 10, "pi": 0.3, "rho": 0.5}, QUICK | {"gmm": 600, "cml": 2000, "ml": 2000}),
    ("inar2-independent", None, {"a1": 0.3, "a2": 0.25, "lam": 1.2}, QUICK | {"gmm": 400, "cml": 1000, "ml": 400}),
    ("hmm2", ORDERED_HMM, {"g01": 0.1, "g10": 0.25, "l0": 1, "l1": 5}, {"ml": 400}),
    ("ingarch11", None, {"w": 1, "alpha": 0.3, "beta": 0.4}, {"ml": 600}),
    ("bilinear", None, {"a": 0.3, "theta": 0.5, "b": 0.1, "delta": 0.2, "mu": 0.9}, {"ml": 150}),
]


def coverage(row: dict) -> str:
    """Per cent, with its Monte Carlo error; bold outside 93-97%."""
    share = round(100 * row["coverage"], 1)
    shown = f"{share:.1f}" if 93 <= share <= 97 else f"**{share:.1f}**"
    return f"{row['parameter']} {shown} ± {100 * row['coverage_mcse']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the replications")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    print("| Model | Method | Runs | Failed | Inadmissible | No interval | Coverage, % |")
    print("| --- | --- | ---: | ---: | ---: | --- | --- |")
    for name, text, params, methods in SETTINGS:
        for method, count in methods.items():
            began, runs = time.process_time(), max(2, round(count * options.scale))
            rows = sc.study(
                text or name, params, LENGTH, estimators=[method], replications=runs, seed=SEED, workers=options.workers
            ).rows
            failed, inadmissible = rows[0]["failed"], rows[0]["inadmissible"]
            lacking = [f"{r['parameter']} {n}" for r in rows if (n := runs - failed - r["intervals"])]
            cells = [name, method, runs, failed, inadmissible, ", ".join(lacking) or 0, "; ".join(map(coverage, rows))]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            print(f"{name} {method}: {time.process_time() - began:.1f} CPU seconds", file=sys.stderr)


if __name__ == "__main__":
    main()
