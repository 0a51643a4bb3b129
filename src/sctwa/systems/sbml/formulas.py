"""SBML's mathematics as the text that `System` reads."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import libsbml

from sctwa.systems.sbml.trees import TIME, children

RENAMED = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
PLAIN = ("exp", "abs", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max")
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}
CONSTANTS = {
    libsbml.AST_CONSTANT_E: "exp(1)",
    libsbml.AST_CONSTANT_PI: repr(math.pi),  # a model may have a `pi` of its own
    libsbml.AST_CONSTANT_TRUE: "1",
    libsbml.AST_CONSTANT_FALSE: "0",
    libsbml.AST_NAME_AVOGADRO: "6.02214179e23",
}
TOTAL = ("abs", "sin", "cos", "tanh", "arctan", "min", "max")  # finite for every argument
LONG_GUARD = 1000  # characters
# Truth is 1 and falsehood 0. With `min` and `max`, sympy would take minutes over a large model.
RELATIONS = {
    libsbml.AST_RELATIONAL_GT: "(1 - sign(1 - sign({0} - {1})))",
    libsbml.AST_RELATIONAL_LT: "(1 - sign(1 + sign({0} - {1})))",
    libsbml.AST_RELATIONAL_GEQ: "sign(1 + sign({0} - {1}))",
    libsbml.AST_RELATIONAL_LEQ: "sign(1 - sign({0} - {1}))",
    libsbml.AST_RELATIONAL_EQ: "(1 - abs(sign({0} - {1})))",
    libsbml.AST_RELATIONAL_NEQ: "abs(sign({0} - {1}))",
}


class NoFieldError(ValueError):
    """The model has something that autonomous differential equations cannot represent."""


def number(value: float) -> str:
    if not math.isfinite(value):
        raise NoFieldError(f"the number {value}")
    return f"({int(value) if value == int(value) and abs(value) < 1e15 else value!r})"


def _truth(node: Any, text: str) -> str:
    """A number counts as true unless it is 0."""
    return text if node.isBoolean() else f"abs(sign({text}))"


def _piecewise(parts: list[Any], meaning: Callable[[str, str], str], guard: str) -> str:
    if len(parts) < 2:
        return formula(parts[0], meaning, guard) if parts else "0"
    taken = _truth(parts[1], formula(parts[1], meaning, guard))
    within = f"{guard}*" if guard else ""
    first, rest = formula(parts[0], meaning, within + taken), _piecewise(parts[2:], meaning, f"{within}(1 - {taken})")
    return f"({taken}*{first} + (1 - {taken})*{rest})"


def formula(node: Any, meaning: Callable[[str, str], str], guard: str = "") -> str:
    """`meaning(name, guard)` gives the text of each name.

    Every branch of a `piecewise` is computed, and 0 times NaN is NaN. So within a branch, `guard` is 1 where that is
    taken and 0 elsewhere, and there each operation that could fail gets a harmless argument in place of its own.
    """
    # Guarding each term of a long rate by a test of that same rate would square the length of the text.
    if len(guard) > LONG_GUARD and (unguarded := formula(node, meaning)) in guard:
        return unguarded
    kind, name = node.getType(), node.getName()
    if node.isNumber():
        return number(node.getValue())
    if kind in CONSTANTS:
        return CONSTANTS[kind]
    if kind in (libsbml.AST_NAME, libsbml.AST_NAME_TIME):
        return meaning(name if kind == libsbml.AST_NAME else TIME, guard)
    below = children(node)
    if kind == libsbml.AST_FUNCTION_PIECEWISE:
        return _piecewise(below, meaning, guard)
    parts = [formula(child, meaning, guard) for child in below]

    def safe(k: int, harmless: float = 1) -> str:
        # Without `sign`, sympy would add the 1 first, and a tiny argument would be rounded away.
        return f"({guard}*{parts[k]} + {harmless}*sign(1 - {guard}))" if guard and not below[k].isNumber() else parts[k]

    if kind in RELATIONS:
        return "(" + "*".join(RELATIONS[kind].format(*pair) for pair in pairwise(parts)) + ")"
    if node.isLogical():
        parts = list(map(_truth, below, parts))
    match kind:
        case libsbml.AST_PLUS:
            return f"({' + '.join(parts) or 0})"
        case libsbml.AST_TIMES | libsbml.AST_LOGICAL_AND:
            return f"({'*'.join(parts) or 1})"
        case libsbml.AST_MINUS:
            return f"(-{parts[0]})" if len(parts) == 1 else f"({parts[0]} - {parts[1]})"
        case libsbml.AST_DIVIDE:
            return f"({parts[0]}/{safe(1)})"
        case libsbml.AST_POWER | libsbml.AST_FUNCTION_POWER:
            return f"({safe(0)}**{parts[1]})"
        case libsbml.AST_FUNCTION_ROOT:
            return f"({safe(-1)}**(1/{safe(0) if len(parts) > 1 else 2}))"
        case libsbml.AST_FUNCTION_LOG:
            return f"(log({safe(-1)})/log({safe(0, 2) if len(parts) > 1 else 10}))"
        case libsbml.AST_LOGICAL_OR:
            return f"sign({' + '.join(parts) or 0})"
        case libsbml.AST_LOGICAL_NOT:
            return f"(1 - {parts[0]})"
    if name in PLAIN or name in RENAMED:
        return f"{RENAMED.get(name, name)}({', '.join(parts) if name in TOTAL else safe(0, 0.5)})"
    if name in RECIPROCALS:
        return f"(1/{RECIPROCALS[name]}({safe(0)}))"
    raise NoFieldError(f"the function {name!r}")
