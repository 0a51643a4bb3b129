"""SBML's mathematics as the text that `System` reads."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import libsbml

RENAMED = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
PLAIN = ("exp", "abs", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max")
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}
CONSTANTS = {
    libsbml.AST_CONSTANT_E: "exp(1)",
    libsbml.AST_CONSTANT_PI: "pi",
    libsbml.AST_CONSTANT_TRUE: "1",
    libsbml.AST_CONSTANT_FALSE: "0",
    libsbml.AST_NAME_AVOGADRO: "6.02214179e23",
}
# Truth is 1 and falsehood 0.
RELATIONS = {
    libsbml.AST_RELATIONAL_GT: "max(sign({0} - {1}), 0)",
    libsbml.AST_RELATIONAL_LT: "max(sign({1} - {0}), 0)",
    libsbml.AST_RELATIONAL_GEQ: "min(1 + sign({0} - {1}), 1)",
    libsbml.AST_RELATIONAL_LEQ: "min(1 + sign({1} - {0}), 1)",
    libsbml.AST_RELATIONAL_EQ: "(1 - abs(sign({0} - {1})))",
    libsbml.AST_RELATIONAL_NEQ: "abs(sign({0} - {1}))",
}


class UnsupportedError(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The model has {what}, which autonomous differential equations cannot represent. "
            "Remove that from the file, or write the equations in sctwa.System."
        )


def _piecewise(parts: list[str]) -> str:
    if len(parts) < 2:
        return parts[0] if parts else "0"
    return f"({parts[1]}*{parts[0]} + (1 - {parts[1]})*{_piecewise(parts[2:])})"


def formula(node: Any, meaning: Callable[[str], str], functions: Mapping[str, Any]) -> str:
    """`meaning` gives the text of each name. Calls of the model's own `functions` are written out."""
    kind, name = node.getType(), node.getName()
    if kind in (libsbml.AST_NAME_TIME, libsbml.AST_FUNCTION_DELAY):
        raise UnsupportedError("a rate that depends on time" if kind == libsbml.AST_NAME_TIME else "a delay")
    if node.isNumber():
        return f"({node.getInteger() if node.isInteger() else node.getValue()!r})"
    if kind in CONSTANTS:
        return CONSTANTS[kind]
    if kind == libsbml.AST_NAME:
        return meaning(name)
    parts = [formula(node.getChild(k), meaning, functions) for k in range(node.getNumChildren())]
    if kind in RELATIONS:
        return "(" + "*".join(RELATIONS[kind].format(*pair) for pair in pairwise(parts)) + ")"
    match kind:
        case libsbml.AST_FUNCTION if name in functions:
            function = functions[name]
            arguments = {function.getArgument(k).getName(): part for k, part in enumerate(parts)}
            others = {key: value for key, value in functions.items() if key != name}
            return formula(function.getBody(), lambda own: arguments.get(own) or meaning(own), others)
        case libsbml.AST_PLUS:
            return f"({' + '.join(parts) or 0})"
        case libsbml.AST_TIMES | libsbml.AST_LOGICAL_AND:
            return f"({'*'.join(parts) or 1})"
        case libsbml.AST_MINUS:
            return f"(-{parts[0]})" if len(parts) == 1 else f"({parts[0]} - {parts[1]})"
        case libsbml.AST_DIVIDE:
            return f"({parts[0]}/{parts[1]})"
        case libsbml.AST_POWER | libsbml.AST_FUNCTION_POWER:
            return f"({parts[0]}**{parts[1]})"
        case libsbml.AST_FUNCTION_ROOT:
            return f"({parts[-1]}**(1/{parts[0] if len(parts) > 1 else 2}))"
        case libsbml.AST_FUNCTION_LOG:
            return f"(log({parts[-1]})/log({parts[0] if len(parts) > 1 else 10}))"
        case libsbml.AST_FUNCTION_PIECEWISE:
            return _piecewise(parts)
        case libsbml.AST_LOGICAL_OR:
            return f"max(0, {', '.join(parts)})"
        case libsbml.AST_LOGICAL_NOT:
            return f"(1 - {parts[0]})"
    if kind != libsbml.AST_FUNCTION and (name in PLAIN or name in RENAMED):
        return f"{RENAMED.get(name, name)}({', '.join(parts)})"
    if name in RECIPROCALS:
        return f"(1/{RECIPROCALS[name]}({parts[0]}))"
    raise UnsupportedError(f"the function {name!r}")
