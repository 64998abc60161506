"""Every public feature, at a usual size and at ten times it, through the library and the command line.

Each row runs in a fresh process: the first call, a warm call, and the peak memory. Prints a Markdown table.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import shown

# Not in the catalogue, and not used for tuning.
MODEL = "X[t] = nbthin(alpha, X[t-1]) + ZeroInflated(omega, Poisson(lam))"
HIDDEN = "S[t] ~ Markov([1-p, p], [q, 1-q]); X[t] = thin(alpha, X[t-1]) + Poisson(select(S[t], low, high))"
SETUP = f"""
import resource, time, numpy as np, symcount as sc
model, point = {MODEL!r}, dict(alpha=0.4, omega=0.3, lam=3)
hidden, regimes = {HIDDEN!r}, dict(p=0.1, q=0.2, alpha=0.3, low=1, high=6)
scale = {{scale}}
x, y = np.loadtxt("x{{scale}}.csv", int), np.loadtxt("y{{scale}}.csv", int)
grid = dict(lam=np.linspace(1, 9, 10_000 * scale))
times = []
for _ in range(2):
    began = time.process_time()
    {{job}}
    times.append(time.process_time() - began)
print(*times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
LIBRARY = {
    "derive, at lag 3 or 30": "sc.derive(sc.Model(model), f'E(X[t]^2*X[t-{3 * scale}]^2)')",
    "lambdify, 10,000 points": "sc.lambdify(sc.derive(model, 'Var(X[t])'))(point | grid)",
    "verify": "sc.verify(model, 'Corr(X[t], X[t-h]) = alpha^h', where=f'1 <= h <= {3 * scale}')",
    "simulate, a million values": "sc.simulate(model, point, 1000, 1000 * scale)",
    "loglik, hidden state": "sc.loglik(hidden, regimes, y)",
    "fit, yw": "sc.fit(model, x, 'yw').se",
    "fit, ml": "sc.fit(model, x).se",
    "fit, ml, hidden state": "sc.fit(hidden, y).se",
    "compare": "sc.compare([model, 'inar1', 'inarch1'], x)",
    "gof": "sc.gof(model, x)",
    "forecast, 5 steps": "sc.forecast(hidden, regimes, y, 5 * scale)",
    "diagnostics": "f = sc.fit(model, x); f.residuals, f.pit(), f.scores(), f.dispersion_test()",
    "study, 50 replications": "sc.study(model, point, 200, estimators=['yw'], replications=50 * scale, workers=1)",
    "read_counts": "sc.read_counts(f'x{scale}.csv')",
}
COMMANDS = {
    "models": "models",
    "derive": f"derive '{MODEL}' 'E(X[t]^2*X[t-{{scale}}]^2)'",
    "verify": f"verify '{MODEL}' 'Corr(X[t], X[t-h]) = alpha^h' --for '1 <= h <= {{scale}}'",
    "simulate": f"simulate '{MODEL}' --at alpha=0.4,omega=0.3,lam=3 --length {{scale}}0000",
    "fit": f"fit '{MODEL}' x{{scale}}.csv",
    "compare": f"compare '{MODEL}' inar1 inarch1 x{{scale}}.csv",
    "gof": f"gof '{MODEL}' x{{scale}}.csv",
    "forecast": f"forecast '{MODEL}' x{{scale}}.csv",
    "study": "study study{scale}.toml --workers 1",
}
INPUTS = f"""
import numpy as np, symcount as sc
for scale in (1, 10):
    x = sc.simulate({MODEL!r}, dict(alpha=0.4, omega=0.3, lam=3), 500 * scale, seed=5)
    y = sc.simulate({HIDDEN!r}, dict(p=0.1, q=0.2, alpha=0.3, low=1, high=6), 500 * scale, seed=5)
    np.savetxt(f"x{{scale}}.csv", x, "%d"), np.savetxt(f"y{{scale}}.csv", y, "%d")
"""
STUDY = f"""
model = "{MODEL}"
params = {{ alpha = 0.4, omega = 0.3, lam = 3 }}
lengths = 200
estimators = ["yw"]
"""


def of_library(job, scale):
    printed = subprocess.run(
        [sys.executable, "-c", SETUP.format(scale=scale, job=job)], capture_output=True, check=True
    )
    first, warm, memory = map(float, printed.stdout.split())
    return f"{shown(first)} | {shown(warm)} | {memory / 1024:.0f} MB"


def of_command(line, scale):
    child = subprocess.Popen(
        [sys.executable, "-m", "symcount", *shlex.split(line.format(scale=scale))], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"symcount {line} failed")
    return f"{shown(usage.ru_utime + usage.ru_stime)} | | {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run([sys.executable, "-c", INPUTS], check=True)
        for scale in (1, 10):
            Path(f"study{scale}.toml").write_text(f"{STUDY}replications = {50 * scale}")
        print("| Feature | First | Warm | Memory | First, ×10 | Warm, ×10 | Memory, ×10 |\n| --- |" + " ---: |" * 6)
        for name, job in LIBRARY.items():
            print(f"| {name} | {of_library(job, 1)} | {of_library(job, 10)} |", flush=True)
        for name, line in COMMANDS.items():
            print(f"| `symcount {name}` | {of_command(line, 1)} | {of_command(line, 10)} |", flush=True)
