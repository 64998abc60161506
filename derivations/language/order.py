"""The order of the draws within a time step. A block holds the draws of one statement."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from derivations.errors import LanguageError
from derivations.language.draws import Draw, is_anonymous
from derivations.language.variables import offset_of, process_of, variable


def _with_partial_sums(blocks: list[list[Draw]]) -> list[list[Draw]]:
    """Name X[t] - e[t] where the innovation e is used again later: the moment equations are far sparser in it."""
    innovations = {variable(b[-1].targets[0]) for b in blocks if len(b) == 1 and b[0].law and not b[0].inputs}
    reused = {variable(process_of(s)) for b in blocks for draw in b for s in draw.inputs if offset_of(s) < 0}
    result = []
    for block in blocks:
        last = block[-1]
        terms = sp.Add.make_args(last.arguments[0]) if last.law is None and len(block) > 1 else ()
        if shared := [term for term in terms if term in innovations & reused]:
            name = "(" + "-".join(map(str, [variable(last.targets[0]), *shared])) + ")"
            result.append([*block[:-1], replace(last, targets=(name,), arguments=(last.arguments[0] - sum(shared),))])
            block = [replace(last, arguments=(variable(name) + sum(shared),))]
        result.append(block)
    return result


def ordered(blocks: list[list[Draw]]) -> list[Draw]:
    """Each statement after those whose present value it uses, and innovations as late as they can be."""
    blocks = _with_partial_sums(blocks)
    home = {target: i for i, block in enumerate(blocks) for target in block[-1].targets}
    needs = {
        i: [home[process_of(s)] for d in block for s in d.inputs if offset_of(s) == 0 and not is_anonymous(s.name)]
        for i, block in enumerate(blocks)
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = [blocks[i][-1] for i in reversed(error.args[1])]
        names = " needs ".join(str(variable(draw.targets[0])) for draw in cycle)
        raise LanguageError(f"a cycle within one time step: {names}; did you mean t-1?", cycle[0].place) from None
    innovations = {i for i in order if len(blocks[i]) == 1 and not blocks[i][0].inputs}
    placed: dict[int, None] = {}
    for i in (i for i in order if i not in innovations):
        placed.update(dict.fromkeys([*needs[i], i]))
    return [draw for i in {**placed, **dict.fromkeys(order)} for draw in blocks[i]]
