import math
import re
import shutil
import subprocess

import mpmath
import pytest

import symcount as sc

BILINEAR = {"a": 0.3, "b": 0.1, "theta": 0.5, "delta": 0.2, "mu": 0.9}
HEAVY = {"a": 0.3, "b": 0.1, "theta": 0.6, "delta": 0.4, "mu": 2.0}
AWKWARD = "X[t] = thin(lambda, X[t-1]) + NegativeBinomial(double, π)"
CASES = [
    ("bilinear", "E(X[t]^4)", BILINEAR),
    ("bilinear", "E(X[t]^4)", HEAVY),
    ("bilinear", "E(X[t+k]^2 | t)", BILINEAR | {"k": 3, "X[t]": 4, "e[t]": 1}),
    ("inar1", "P(X[t] = i | X[t-h] = j)", {"alpha": 0.4, "lam": 2, "h": 2, "i": 3, "j": 5}),
    ("inar1", "Var(X[t])/3 - 2/alpha + 1/2", {"alpha": 0.4, "lam": 2}),
    ("inar1", "E(X[t])", {"alpha": 1.4, "lam": 2}),
    ("inar2-independent", "Corr(X[t], X[t-h])", {"a1": 0.3, "a2": 0.25, "lam": 1, "h": 7}),
    ("inma(q=2)", "Cov(X[t], X[t-h])", {"b1": 0.3, "b2": 0.6, "lam": 2, "h": 2}),
    ("binomial-ar1", "P(X[t] = i | X[t-h] = j)", {"n": 9, "pi": 0.4, "rho": -0.3, "h": 3, "i": 6, "j": 7}),
    ("ndarma11", "P(X[t] = i, X[t-1] = j)", {"phi1": 0.4, "psi1": 0.2, "mu": 2, "i": 3, "j": 3}),
    (AWKWARD, "E(z^X[t])", {"lambda": 0.6, "double": 2, "π": 0.4, "z": 0.3}),
    ("X[t] ~ Poisson(ccall)", "factorial(E(X[t]))", {"ccall": 0.565}),
    ("X[t] ~ Poisson(m)", "factorial(-E(X[t]))", {"m": 3.3}),
    ("X[t] ~ Poisson(m)", "E(X[t])^30*(10^400 + 1)/10^430", {"m": 9}),
]


def prepared():
    for number, (model, query, point) in enumerate(CASES):
        formula = sc.derive(model, query)
        yield formula, f"f{number}", ", ".join(repr(point[symbol.name]) for symbol in formula.symbols)


def library_values():
    return [float(sc.lambdify(sc.derive(model, query))(point)) for model, query, point in CASES]


def run(*command):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def assert_agree(printed):
    assert list(map(float, printed)) == pytest.approx(library_values(), rel=1e-11, nan_ok=True)
    assert sum(math.isnan(float(value)) for value in printed) == 2


def test_python():
    values = []
    for formula, name, arguments in prepared():
        exec(formula.export("python", name), namespace := {})
        values.append(eval(f"{name}({arguments})", namespace))
    assert_agree(values)


def test_c(tmp_path):
    printed = []
    for formula, name, arguments in prepared():
        main = f'#include <stdio.h>\nint main(void) {{ printf("%.17g", {name}({arguments})); }}\n'
        (tmp_path / "f.c").write_text(formula.export("c", name) + main)
        run("cc", "-std=c99", "-Wall", "-Werror", "-o", str(tmp_path / "f"), str(tmp_path / "f.c"), "-lm")
        printed.append(run(str(tmp_path / "f")))
    assert_agree(printed)


@pytest.mark.parametrize(
    ("language", "program", "call"),
    [("r", "Rscript", 'cat(sprintf("%.17g\\n", {}({})))\n'), ("julia", "julia", "println({}({}))\n")],
)
def test_r_and_julia(tmp_path, language, program, call):
    script = "".join(f.export(language, name) + call.format(name, arguments) for f, name, arguments in prepared())
    (tmp_path / "script").write_text(script)
    assert_agree(run(program, str(tmp_path / "script")).split())


def test_a_users_text_stays_in_comments():
    model = sc.Model("X[t] = thin(os, X[t-1]) + Poisson(exit)", name="*/ evil(); /* \\")
    code = sc.derive(model, "E(X[t])").export("c")
    assert "evil" not in re.sub(r"/\*.*?\*/", "", code)
    with pytest.raises(sc.ParameterError):
        sc.derive(model, "E(X[t])").export("python", "f(); g")


def test_what_cannot_be_exported_is_refused():
    with pytest.raises(sc.UnsupportedError, match="lambdify"):
        sc.derive("inar1-nb", "P(X[t] = i)").export("python")
    for query in ("E(X[t])*10^400", "E(X[t])/10^400"):
        with pytest.raises(sc.UnsupportedError, match="outside double precision"):
            sc.derive("inar1", query).export("julia")


def test_any_precision():
    value = sc.derive("inar1", "P(X[t] = 0)").evaluate(60, alpha="1/3", lam=2)
    with mpmath.workdps(70):
        assert abs(value - mpmath.exp(-3)) < mpmath.mpf(10) ** -61


@pytest.mark.parametrize("p", [0.1, 0.3, 0.45])
def test_an_infinite_product_ends_within_rounding_of_one(p):
    formula, namespace = sc.derive("inar1-nb", "E(z^X[t])"), {}
    exec(formula.export("python"), namespace)
    point = {"alpha": 0.5, "r": 2, "p": p, "z": 0.5}
    assert namespace["formula"](**point) == pytest.approx(sc.lambdify(formula)(point), rel=1e-12)
