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
