"""Reading a paper's LaTeX: what it means, what is refused as ambiguous, and that nothing else goes wrong."""

import random

import pytest

import symcount as sc
from derivations.errors import LanguageError, SymcountError
from derivations.verifier.audit import load
from derivations.verifier.verify import read_claim, verdict_on

MODEL = sc.catalogue("inar1")
NOTATION = {r"\mu": "E(X[t])", r"\gamma(#1)": "Cov(X[t], X[t-#1])", "B_{#1}": "X[#1+1] - e[#1+1]"}


def read(text, notation=NOTATION):
    return read_claim(MODEL, text, True, notation)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (r"\lambda(1-\alpha)", "lam*(1 - alpha)"),
        (r"\frac{\lambda}{1-\alpha}", "lam/(1 - alpha)"),
        (r"\frac12\alpha", "1/2*alpha"),
        (r"-\alpha^2", "-alpha^2"),
        (r"\alpha^2\lambda", "alpha^2*lam"),
        (r"\alpha^{2}3", "alpha^2*3"),
        (r"\sqrt{2}3", "sqrt(2)*3"),
        (r"\sqrt\alpha\lambda", "sqrt(alpha)*lam"),
        (r"2h!", "2*factorial(h)"),
        (r"e^{-\lambda}", "exp(-lam)"),
        (r"e_t^2 + {X^{2}_{t-1}}", "e[t]^2 + X[t-1]^2"),
        (r"X_t-1", "X[t] - 1"),
        (r"E(B_{t-1})", "E(X[t] - e[t])"),
        (r"\gamma(h-1)", "Cov(X[t], X[t-h+1])"),
        (r"\mathbb{E}\left[X_{t+1} \mid X_t = x\right]", "E(X[t+1] | X[t] = x)"),
        (r"E(|X_t - \mu| \,|\, t)", "E(abs(X[t] - E(X[t])) | t)"),
        (r"\operatorname{Var}(X_t)^2", "Var(X[t])^2"),
        (r"\sum_{i=0}^{h} i\alpha^i + 1", "sum(i*alpha^i, i, 0, h) + 1"),
        (r"(\prod_{j=1}^{h} j) \alpha", "prod(j, j, 1, h)*alpha"),
        (r"\left(\begin{array}{l} h \\ 2 \end{array}\right)", "binomial(h, 2)"),
        (r"\alpha \qquad (2.1)", "alpha"),
        (r"\alpha, && \left(A.3\right) \label{a}", "alpha"),
        (r"\alpha \quad (3) \\ + 1 ~~~ (4)\,", "alpha + 1"),
        (r"2 \left(\begin{array}{l} 1 \\[2mm] \quad {}+ h \end{array}\right)", "2*(1 + h)"),
        (r"{}& \alpha\;\lambda = 1", "alpha*lam"),
        (r"\alpha \\ &\quad - 1 = 2", "alpha - 1"),
        (r"{\mathbf E}(X_t)", "E(X[t])"),
        (r"\alpha \\[2mm] + 10\,000", "alpha + 10000"),
        (r"E(X_t) \cdot X_t", "E(X[t])*X[t]"),
        (r"\binom{h}{2}", "binomial(h, 2)"),
        (r"(1-\alpha) \\ && (1+\alpha)", "(1 - alpha)*(1 + alpha)"),
    ],
)
def test_reading(text, meaning):
    assert str(read(f"$0 = {text}.$").node.children[1]) == meaning


@pytest.mark.parametrize(
    ("text", "message", "excerpt"),
    [
        (r"\mu = \lambda/2\alpha", "ambiguous", r"\alpha"),
        (r"E(X_t)^2 = 1", "ambiguous", "E(X_t)"),
        (r"\mu = \alpha^12", "ambiguous", "12"),
        (r"\mu = \sqrt 12", "ambiguous", "12"),
        (r"\mu = X_t^{(2)}", "ambiguous", "X_t^{(2)}"),
        (r"\mu = \lambda{1-\alpha}", "braces are not printed", r"{1-\alpha}"),
        (r"\mu = 1-{\lambda+\alpha}", "braces are not printed", r"{\lambda+\alpha}"),
        (r"\mu = {\lambda\alpha}^2", "braces are not printed", r"{\lambda\alpha}"),
        (r"\alpha(2) = \alpha^2", "function or a product", r"\alpha(2)"),
        (r"E(e^2) = \lambda", "Euler", "e^2"),
        (r"\mu = 1 \\ \alpha = 0", "second formula", r"\alpha"),
        (r"\mu = 1 \qquad h \ge 2", "second formula", "h"),
        (r"\mu = \prod_{j=1}^{h} j \alpha", "inside the product", r"\alpha"),
        (r"\mu = \prod_{j=1}^{h} j \prod_{j=1}^{h} j", "inside the product", r"\prod_{j=1}^{h} j"),
        (r"\mu = 1 + \alpha + \dots", "dots", r"\dots"),
        (r"\mu = [\lambda(1-\alpha))]", "unbalanced", ")"),
        (r"\mu = \sqrt[3]{\alpha}", "as a power", r"\sqrt"),
        (r"E(X_t-\mu)(X_{t-1}-\mu) = 0", "inside the expectation", r"(X_{t-1}-\mu)"),
        (r"Var(\alpha \ast X_t) = 0", "thinning", r"\ast X_t"),
        (r"\mu &= 1 & \alpha &= 0", "second formula", r"\alpha"),
        (r"\[\mu = 1\] \[\alpha = 0\]", "second formula", r"\alpha"),
        (r"\mu = 1 \\ -\alpha = 0", "second formula", "-"),
        (r"\mu = 1 \;\; h \ge 2", "second formula", "h"),
        (r"\mu = \ln(\alpha)^2", "logarithm", r"\ln(\alpha)^2"),
        (r"\mu = \lambda^{(2)}", "power or an index", r"\lambda^{(2)}"),
        (r"\mu = 2\,3", "not a number", r"2\,3"),
        (r"\mu = {\frac12\alpha}^2", "braces are not printed", r"{\frac12\alpha}"),
        (r"\mu = 1 \quad -1 < \alpha", "second formula", "-"),
        (r"\mu = 1 \; h \ge 2", "second formula", "h"),
        (r"\mu = (\begin{array}{l} (1-\alpha) \\ \mu \end{array})", "long line", r"\begin{array}{l}"),
        (r"\mu = \bar{X}", "notation", r"\bar"),
    ],
)
def test_refusals_point_at_the_place(text, message, excerpt):
    with pytest.raises(LanguageError, match=message) as caught:
        read(text)
    assert caught.value.place.excerpt == excerpt


def test_a_subscript_that_fits_two_parameters_is_not_guessed():
    model, claim = "X[t] = thin(a1, X[t-1]) + Poisson(a_1)", r"E(X_t) = \frac{b}{1 - a_1}"
    with pytest.raises(LanguageError, match="may be a1 or a_1"):
        sc.verify(model, claim, notation={"b": "a_1"})
    assert sc.verify(model, claim, notation={"b": "a_1", "a_1": "a1"}).status == "proved"


@pytest.mark.parametrize(
    ("notation", "text", "meaning"),
    [
        ({r"\mu_X": "1", r"\mu_{X}": "2"}, r"\mu_X", "2"),
        ({r"\mu": "1", r"\boldsymbol\mu": "2"}, r"\mu + \boldsymbol{\mu}", "1 + 2"),
        ({"m(#1,#1)": "#1", "m(#1,#2)": "#1*#2"}, "m(3,3) + m(1,2)", "3 + 1*2"),
        ({"S(#1)": "sum(j*#1, j, 0, 1)"}, r"\sum_{j=1}^{2} S(j)", "sum(sum(j_inner*j, j_inner, 0, 1), j, 1, 2)"),
        ({r"\mathbf{E}(#1)": "E(#1)", "E(x)^2": "E(x^2)"}, r"\mathbf{E}(X_t)^2", "E(X[t]^2)"),
    ],
)
def test_patterns_that_overlap_or_nest(notation, text, meaning):
    assert str(read(f"0 = {text}", notation).node.children[1]) == meaning


def test_a_notation_settles_a_convention():
    claim = r"E(X_t)^2 = \mu + \mu^2"
    assert sc.verify(MODEL, claim, notation=NOTATION | {"E(x)^2": "E(x^2)"}).status == "proved"
    assert sc.verify(MODEL, claim, notation=NOTATION | {"E(x)^2": "E(x)*E(x)"}).status == "refuted"


PIECES = r"""
\alpha \lambda \mu \gamma( B_{ X_t X_{t-h} e_t e E( E P( Var( Cov( z h t i 0 1 2 10 . , + - - * / ^ ^{ _ _{ ! | =
\le < ( ) ) ) [ ] { } } \{ \} \frac \sqrt \binom \sum_{i=0}^{h} \prod_{i=1}^{\infty} \sum \exp \log \min \infty
\left \right \\ & \quad \text{for} \mathbb{1} \begin{array}{c} \end{array} \ # % ² é ٣
"""
SOUND = [
    r"\mu = \frac { \lambda } { 1 - \alpha }",
    r"\gamma( h ) = \alpha ^ h \mu",
    r"E( X_t | X_{t-h} ) \ge \lambda \sum_{i=0}^{h} \alpha ^ i",
    r"P( X_t = i ) = \exp ( - \mu ) \mu ^ i / i !",
    r"E( z ^ { X_t } ) < \sqrt { \binom h 2 } + \log ( \mu )",
]


@pytest.mark.parametrize("seed", range(8))
def test_fuzz_raises_only_our_errors(seed):
    generator = random.Random(seed)
    for _ in range(150):
        pieces = generator.choice(SOUND).split()
        for _ in range(generator.choice((1, 1, 2, 3, 8))):
            at = generator.randrange(len(pieces) + 1)
            pieces[at : at + generator.randint(0, 1)] = generator.choices(PIECES.split(), k=generator.randint(0, 2))
        try:
            str(verdict_on(read(" ".join(pieces))))
        except SymcountError as error:
            str(error)


@pytest.mark.parametrize("name", ["bilinear", "marginal-gof"])
def test_the_echo_reads_back_as_the_same_claim(name):
    for item in load(name)[1]:
        try:
            claim = item.read()
        except LanguageError:
            continue
        assert str(read_claim(claim.model, str(claim.node), latex=False).node) == str(claim.node)


@pytest.mark.parametrize("right", ["\frac{u}{1-a}", "\alpha", "\beta", "\rho", "\tau", "\nu", "2\times u"])
def test_a_string_that_is_not_raw_is_noticed(right):
    model = "X[t] = thin(a, X[t-1]) + Poisson(u)"
    with pytest.raises(sc.LanguageError, match="raw string"):
        sc.verify(model, "E(X_{t}) = " + right)
    with pytest.raises(sc.LanguageError, match="raw string"):
        sc.verify(model, "E(X_{t}) = u", notation={right: "u"})


def test_tabs_and_line_breaks_are_still_space():
    model = "X[t] = thin(a, X[t-1]) + Poisson(u)"
    assert sc.verify(model, "E(X_{t}) =\r\n\t\\frac{u}{1-a}").status == "proved"
    assert sc.verify(model, "E(X[t]) =\nu/(1 - a)").status == "proved"
