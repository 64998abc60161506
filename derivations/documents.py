"""The pieces of Markdown and LaTeX documents that sheets and audits share."""

import html
import re

from derivations.printing import escape_latex


def escape_markdown(plain: str) -> str:
    return re.sub(r"([\\`*_\[\]|#$~!])", r"\\\1", html.escape(" ".join(plain.split()), quote=False))


def code_block(plain: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", plain))])
    return f"{fence}text\n{plain}\n{fence}"


def breakable(plain: str) -> str:
    """As text in LaTeX, with leave to break the line after an operator."""
    lines = (
        re.sub(r"([*/+,])", r"\1\\allowbreak{}", escape_latex(line)) for line in plain.splitlines() if line.strip()
    )
    return r"\texttt{" + r"}\newline\texttt{".join(lines) + "}"


def latex_document(title: str, body: list[str]) -> str:
    head = [
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{amsmath}",
    ]
    opening = [r"\allowdisplaybreaks", r"\begin{document}", r"\raggedright", rf"\section*{{{escape_latex(title)}}}"]
    return "\n".join([*head, *opening, *body, r"\end{document}", ""])
