"""libsbml's trees of mathematics."""

from collections.abc import Iterator
from typing import Any

import libsbml

TIME = "<time>"  # no name in a model can be this


def children(node: Any) -> list[Any]:
    return [node.getChild(k) for k in range(node.getNumChildren())]


def nodes(root: Any) -> Iterator[Any]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += children(node)


def names_in(root: Any) -> set[str]:
    """The quantities that a formula reads, with `TIME` if it reads that."""
    kinds = ((node, node.getType()) for node in nodes(root))
    return {
        node.getName() if kind == libsbml.AST_NAME else TIME
        for node, kind in kinds
        if kind in (libsbml.AST_NAME, libsbml.AST_NAME_TIME)
    }


def filled(template: str, *parts: Any) -> Any:
    """The tree of a formula in `a` and `b`, with these trees in their places."""
    function = libsbml.parseL3Formula(f"lambda({', '.join('ab'[: len(parts)])}, {template})")
    definitions, call = libsbml.ListOfFunctionDefinitions(3, 2), libsbml.ASTNode(libsbml.AST_FUNCTION)
    definition = libsbml.FunctionDefinition(3, 2)
    definition.setId("template"), definition.setMath(function), definitions.append(definition)
    call.setName("template")
    for part in parts:
        call.addChild(part.deepCopy())
    libsbml.SBMLTransforms.replaceFD(call, definitions)
    return call


def formula_holders(model: Any) -> list[Any]:
    """Every part of the model that has a formula, but for the definitions of functions."""
    holders = [*model.getListOfRules(), *model.getListOfInitialAssignments()]
    holders += [reaction.getKineticLaw() for reaction in model.getListOfReactions()]
    for event in model.getListOfEvents():
        holders += [event.getTrigger(), event.getDelay(), event.getPriority(), *event.getListOfEventAssignments()]
    return [holder for holder in holders if holder is not None and holder.isSetMath()]


def _is_root(node: Any, model: Any) -> bool:
    """Whether it is a square root or a fixed fractional power, and so undefined below 0."""
    if node.getType() not in (libsbml.AST_POWER, libsbml.AST_FUNCTION_POWER):
        return node.isSqrt()
    if (exponent := node.getChild(1)).isNumber():
        return exponent.getValue() % 1 > 0
    parameter = model.getParameter(exponent.getName() or "")
    is_fixed = parameter is not None and parameter.getConstant() and not model.getInitialAssignment(parameter.getId())
    return is_fixed and parameter.getValue() % 1 > 0


def floor_roots(model: Any) -> None:
    """A solver overshoots 0 by its error. Under a root, a product of species then counts as 0, and not as NaN."""
    products = (libsbml.AST_NAME, libsbml.AST_TIMES, libsbml.AST_DIVIDE)
    for holder in formula_holders(model):
        for node in [node for node in nodes(holder.getMath()) if _is_root(node, model)]:
            place = node.getNumChildren() - 1 if node.isSqrt() else 0
            if all(one.isNumber() or one.getType() in products for one in nodes(node.getChild(place))):
                node.replaceChild(place, filled("max(a, 0)", node.getChild(place)))
