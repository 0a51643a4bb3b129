"""From a file or from text to one plain form of SBML: Level 3, flat, and without functions or local parameters."""

import threading
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import libsbml

from sctwa.systems.sbml.trees import formula_holders, nodes

_ANTIMONY = threading.Lock()  # the library keeps what it has read in one place for the whole process


def refuse(what: str, names: list[str]) -> None:
    if names:
        raise ValueError(
            f"The model has {what} ({', '.join(list(dict.fromkeys(names))[:5])}), which sctwa cannot simulate. "
            "Remove that from the model, or write the equations in sctwa.System."
        )


def unused_name(model: Any, name: str) -> str:
    while model.getElementBySId(name) is not None:
        name += "_"
    return name


def add_parameter(model: Any, name: str, *, constant: bool) -> Any:
    parameter = model.createParameter()
    parameter.setId(name), parameter.setConstant(constant)
    return parameter


def _flatten(document: Any) -> None:
    """Submodels become part of the whole, under names such as `submodel__species`."""
    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True), options.addOption("performValidation", False)
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        sources = [one.getSource() for one in document.getPlugin("comp").getListOfExternalModelDefinitions() or ()]
        refuse("submodels in files that cannot be read", sources)
        refuse("submodels that cannot be joined", [document.getError(document.getNumErrors() - 1).getShortMessage()])


def _required_packages(document: Any) -> list[str]:
    """Those that change what the model means. libsbml may know nothing of them but their namespace."""
    spaces = document.getNamespaces()
    prefixes = {spaces.getURI(k): spaces.getPrefix(k) for k in range(spaces.getNumNamespaces())}
    return [
        prefix
        for address, prefix in prefixes.items()
        if prefix and document.getLevel() == 3 and document.getPackageRequired(address)
    ]


def _promote_local_parameters(model: Any) -> None:
    taken = {one.getId() for one in (*model.getListOfParameters(), *model.getListOfSpecies())}
    for reaction in model.getListOfReactions():
        law = reaction.getKineticLaw()
        own = {one.getId() for one in law.getListOfLocalParameters()}
        while law.getNumLocalParameters():
            local = law.removeLocalParameter(0)
            name = f"{reaction.getId()}__{local.getId()}"
            name = unused_name(model, name + "_" * (name in own)) if name in taken | own else name
            add_parameter(model, name, constant=True).setValue(local.getValue())
            law.getMath().renameSIdRefs(local.getId(), name)
            taken.add(name)


def _separate_references(model: Any) -> None:
    """Where a reaction names a species twice, libroadrunner miscounts a stoichiometry that a rule sets.

    So that one moves to a reaction of its own, at the same rate.
    """
    for reaction in list(model.getListOfReactions()):
        sides = (reaction.getListOfReactants(), reaction.getListOfProducts())
        counts = Counter(one.getSpecies() for side in sides for one in side)
        for is_product, side in enumerate(sides):
            for k, one in reversed(list(enumerate(side))):
                if not one.isSetStoichiometry():
                    one.setStoichiometry(1)
                if counts[one.getSpecies()] > 1 and one.isSetId() and model.getRule(one.getId()) is not None:
                    twin = model.createReaction()
                    twin.setId(unused_name(model, f"{reaction.getId()}__{one.getId()}"))
                    twin.setReversible(True), twin.setFast(False)
                    twin.createKineticLaw().setMath(reaction.getKineticLaw().getMath())
                    (twin.getListOfProducts() if is_product else twin.getListOfReactants()).append(side.remove(k))


def _write_out_functions(model: Any) -> None:
    delayed, undefined = [], []
    for holder in formula_holders(model):
        libsbml.SBMLTransforms.replaceFD(holder.getMath(), model.getListOfFunctionDefinitions())
        for node in nodes(holder.getMath()):
            if (kind := node.getType()) == libsbml.AST_FUNCTION_DELAY:
                delayed.append(libsbml.formulaToL3String(node))
            elif kind == libsbml.AST_FUNCTION:
                undefined.append(node.getName())
    refuse("a delay", delayed)
    refuse("functions without a definition", undefined)
    model.getListOfFunctionDefinitions().clear()


def _plain(document: Any, origin: str) -> str:
    errors = (document.getError(k) for k in range(document.getNumErrors()))
    fatal = [error.getShortMessage() for error in errors if error.isFatal() or error.isXML()]
    if fatal or document.getModel() is None:
        raise ValueError(
            f"{origin} is not an SBML model: {(fatal or ['it has no <model>'])[0]}. Export it again as SBML."
        )
    if document.isPackageEnabled("comp"):
        _flatten(document)
    refuse("required packages", _required_packages(document))
    reactions = document.getModel().getListOfReactions()
    refuse("fast reactions", [reaction.getId() for reaction in reactions if reaction.getFast()])
    lawless = [one.getId() for one in reactions if not (one.isSetKineticLaw() and one.getKineticLaw().isSetMath())]
    refuse("reactions without a rate law", lawless)
    if document.getLevel() < 3 and not document.setLevelAndVersion(3, 1, False, True):
        raise ValueError(f"{origin} cannot be converted to SBML Level 3. Validate it, and export it again.")
    model = document.getModel()
    _promote_local_parameters(model)
    _separate_references(model)
    _write_out_functions(model)
    model.getListOfConstraints().clear()  # they only warn, and may call the functions that are now gone
    return libsbml.writeSBMLToString(document)


def read_sbml(path: str | PathLike[str]) -> str:
    document = libsbml.readSBMLFromString(Path(path).read_text(encoding="utf-8-sig"))
    document.setLocationURI(f"file:{Path(path).resolve()}")  # where the files of submodels are sought
    return _plain(document, str(path))


def read_antimony(text: str) -> str:
    import antimony

    if not isinstance(text, str):
        raise TypeError(f"Expected Antimony text, not {type(text).__name__}. For a file, pass path.read_text().")
    with _ANTIMONY:
        if antimony.loadAntimonyString(text) < 0:
            raise ValueError(f"The text is not Antimony. {antimony.getLastError()}")
        sbml = antimony.getSBMLString(antimony.getMainModuleName())
    return _plain(libsbml.readSBMLFromString(sbml), "The Antimony text")
