"""The closure pass: refuses a model whose moments of one order need moments of ever higher order."""

from derivations.algebra.graphs import components
from derivations.errors import LanguageError
from derivations.language.draws import is_anonymous
from derivations.language.expect import Monomial, Stepper
from derivations.language.variables import variable


def check_closure(stepper: Stepper) -> None:
    """Within a recursion, each term may hold one factor that has a recursion behind it, to the first power.

    Innovations are free of this rule, and so are recursions among finite counts, whose powers reduce.
    """
    terms: dict[int, list[Monomial]] = {}
    for position, draw in enumerate(stepper.draws):
        start = stepper.position[draw.targets[0]]
        terms[position] = list(
            stepper.moment(start, tuple(int(start + i == position) for i in range(len(draw.targets))))
        )

    def inputs(position: int) -> list[int]:
        return [at for monomial in terms[position] for _, at, _ in monomial]

    growing: set[int] = set()
    for block in components(terms, inputs):
        is_cycle = len(block) > 1 or block[0] in inputs(block[0])
        is_finite = all(stepper.largest[position] is not None for position in block)
        if (is_cycle and not is_finite) or growing.intersection(at for position in block for at in inputs(position)):
            growing.update(block)
        for position in block:
            for monomial in terms[position]:
                degree = sum(power for _, at, power in monomial if at in growing)
                if degree > 1 and any(at in block for _, at, _ in monomial):
                    raise LanguageError(
                        f"the moments do not close: the term {_named(stepper, monomial)} makes each moment "
                        "depend on one of higher order",
                        stepper.draws[position].place,
                    )


def _named(stepper: Stepper, monomial: Monomial) -> str:
    def factor(time: int, position: int, power: int) -> str:
        process = stepper.processes[position]
        text = stepper.draws[position].place.excerpt if is_anonymous(process) else str(variable(process, time))
        return text if power == 1 else f"{text}^{power}"

    return "*".join(factor(*entry) for entry in monomial)
