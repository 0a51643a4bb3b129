"""An SBML model's variables, parameters and equations."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import libsbml
import numpy as np
import sympy

from sctwa.systems.parsing import NAME, parse
from sctwa.systems.sbml.formulas import UnsupportedError, formula


@dataclass(frozen=True)
class Model:
    equations: dict[str, str]
    params: dict[str, float]
    initial: dict[str, float]


def _check_representable(document: Any) -> None:
    model = document.getModel()
    ruled = {rule.getVariable() for rule in model.getListOfRules()}
    packages = (document.getPlugin(k).getPackageName() for k in range(document.getNumPlugins()))
    references = [own for r in model.getListOfReactions() for own in (*r.getListOfReactants(), *r.getListOfProducts())]
    found = {
        "events": [event.getId() or "unnamed" for event in model.getListOfEvents()],
        "algebraic rules": [libsbml.formulaToL3String(r.getMath()) for r in model.getListOfRules() if r.isAlgebraic()],
        "fast reactions": [reaction.getId() for reaction in model.getListOfReactions() if reaction.getFast()],
        "reactions without a rate law": [
            r.getId() for r in model.getListOfReactions() if not (r.isSetKineticLaw() and r.getKineticLaw().isSetMath())
        ],
        "compartments whose size changes": [
            one.getId() for one in model.getListOfCompartments() if model.getRateRule(one.getId())
        ],
        "stoichiometries that change": [
            one.getSpecies() for one in references if one.isSetStoichiometryMath() or one.getId() in ruled
        ],
        "packages": [name for name in packages if name in ("comp", "qual", "multi", "spatial", "arrays")],
    }
    for what, names in found.items():
        if names:
            raise UnsupportedError(f"{what} ({', '.join(names[:5])})")


class _Reader:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.functions = {function.getId(): function for function in model.getListOfFunctionDefinitions()}
        self.local_values: dict[str, float] = {}
        self._pending: list[str] = []

    def text(self, node: Any, meaning: Callable[[str], str]) -> str:
        return formula(node, meaning, self.functions)

    def _defined(self, name: str, node: Any, meaning: Callable[[str], str]) -> str:
        if name in self._pending:
            raise ValueError(f"In the model, {name!r} is defined by itself. Mend the file.")
        self._pending.append(name)
        text = self.text(node, meaning)
        self._pending.pop()
        return text

    def meaning(self, name: str) -> str:
        """Assignment rules and the rates of reactions are written out."""
        if (rule := self.model.getAssignmentRule(name)) is not None:
            return self._defined(name, rule.getMath(), self.meaning)
        if (reaction := self.model.getReaction(name)) is None:
            return name
        law = reaction.getKineticLaw()
        own = {law.getParameter(k).getId(): law.getParameter(k).getValue() for k in range(law.getNumParameters())}
        self.local_values |= {f"{name}__{key}": value for key, value in own.items()}
        return self._defined(name, law.getMath(), lambda key: f"{name}__{key}" if key in own else self.meaning(key))

    def number(self, text: str) -> float:
        """At the start."""
        return float(parse(text, {name: sympy.Float(self.value(name), 17) for name in self.names_in(text)}))

    def names_in(self, text: str) -> list[str]:
        """Those of variables and parameters, and not of functions."""
        names = (found[0] for found in NAME.finditer(text) if text[found.end() : found.end() + 1] != "(")
        return [
            name
            for name in dict.fromkeys(names)
            if name in self.local_values or self.model.getElementBySId(name) is not None
        ]

    def size(self, species: Any) -> str:
        """What the species' symbol must be multiplied by to give an amount."""
        compartment = self.model.getCompartment(species.getCompartment())
        is_amount = species.getHasOnlySubstanceUnits() or compartment.getSpatialDimensionsAsDouble() == 0
        return "1" if is_amount else self.meaning(compartment.getId())

    def value(self, name: str) -> float:
        """At the start."""
        model = self.model
        if name in self.local_values:
            value = self.local_values[name]
        elif (assignment := model.getInitialAssignment(name)) is not None:
            value = self.number(
                self._defined(name, assignment.getMath(), lambda key: repr(self.number(self.meaning(key))).join("()"))
            )
        elif (species := model.getSpecies(name)) is not None:
            volume = self.number(self.meaning(species.getCompartment())) if species.isSetInitialConcentration() else 1
            amount = (
                species.getInitialConcentration() * volume
                if species.isSetInitialConcentration()
                else species.getInitialAmount()
            )
            value = amount / self.number(self.size(species))
        elif (compartment := model.getCompartment(name)) is not None:
            value = compartment.getSize() if compartment.isSetSize() else 1.0
        else:
            element = model.getParameter(name) or model.getSpeciesReference(name)
            value = element.getValue() if element.isSetValue() else np.nan
        if not np.isfinite(value):
            raise ValueError(f"The model gives {name!r} no finite value. Set one in the file.")
        return value

    def stoichiometry(self, names: list[str]) -> np.ndarray:
        """(species, reactions), for the species that reactions change."""
        matrix = np.zeros((len(names), self.model.getNumReactions()))
        for column, reaction in enumerate(self.model.getListOfReactions()):
            for sign, side in ((-1, reaction.getListOfReactants()), (1, reaction.getListOfProducts())):
                for one in (one for one in side if one.getSpecies() in names):
                    assigned = self.model.getInitialAssignment(one.getId()) if one.isSetId() else None
                    count = self.value(one.getId()) if assigned else np.nan_to_num(one.getStoichiometry(), nan=1)
                    species = self.model.getSpecies(one.getSpecies())
                    factor = species.getConversionFactor() or self.model.getConversionFactor()
                    matrix[names.index(one.getSpecies()), column] += (
                        sign * count * (self.value(factor) if factor else 1)
                    )
        return matrix


def _weighted_sum(weights: np.ndarray, terms: list[str]) -> str:
    parts = [
        f"{'-' if w < 0 else '+'} {term if abs(w) == 1 else f'{abs(w):.15g}*{term}'}"
        for w, term in zip(weights, terms, strict=True)
        if w
    ]
    return " ".join(parts).removeprefix("+ ") or "0"


def _conservation(matrix: np.ndarray) -> tuple[list[int], dict[int, np.ndarray]]:
    """The independent rows, and each other row as a sum of those."""
    free: list[int] = []
    bound = {}
    for row in range(len(matrix)):
        if np.linalg.matrix_rank(matrix[[*free, row]]) > len(free):
            free.append(row)
    for row in sorted(set(range(len(matrix))) - set(free)):
        bound[row] = np.linalg.lstsq(matrix[free].T, matrix[row], rcond=None)[0].round(12)
    return free, bound


def read_sbml(path: str | PathLike[str]) -> Model:
    document = libsbml.readSBMLFromString(Path(path).read_text(encoding="utf-8-sig"))
    errors = (document.getError(k) for k in range(document.getNumErrors()))
    fatal = [error.getShortMessage() for error in errors if error.isFatal() or error.isXML()]
    if fatal or document.getModel() is None:
        raise ValueError(
            f"{path} is not an SBML model: {(fatal or ['it has no <model>'])[0]}. Export it again as SBML."
        )
    _check_representable(document)
    model = document.getModel()
    reader, ruled = _Reader(model), {rule.getVariable() for rule in model.getListOfRules()}
    changing = [
        one
        for one in model.getListOfSpecies()
        if not (one.getBoundaryCondition() or one.getConstant() or one.getId() in ruled)
    ]
    matrix = reader.stoichiometry([one.getId() for one in changing])
    changing, matrix = [one for one, row in zip(changing, matrix, strict=True) if row.any()], matrix[matrix.any(axis=1)]
    rates = [reader.meaning(reaction.getId()) for reaction in model.getListOfReactions()]
    names, sizes = [one.getId() for one in changing], [reader.size(one) for one in changing]
    free, bound = _conservation(matrix)
    equations = {names[k]: f"({_weighted_sum(matrix[k], rates)})/{sizes[k]}" for k in free}
    equations |= {
        r.getVariable(): reader.text(r.getMath(), reader.meaning) for r in model.getListOfRules() if r.isRate()
    }
    if not equations:
        raise ValueError(f"Nothing in {path} changes with time. Give the model reactions or rate rules.")
    if varying := [size for size in sizes if {*equations, *names} & set(reader.names_in(size))]:
        raise UnsupportedError(f"compartments whose size changes ({varying[0]})")
    amounts, totals, fixed = [f"{name}*{size}" for name, size in zip(names, sizes, strict=True)], {}, {}
    for k, weights in bound.items():
        rest, total = _weighted_sum(weights, [amounts[j] for j in free]), f"total_{names[k]}"
        total += "_" * (model.getElementBySId(total) is not None)
        totals[total], fixed[names[k]] = reader.number(f"{amounts[k]} - ({rest})"), f"(({total} + {rest})/{sizes[k]})"
    equations = {name: NAME.sub(lambda found: fixed.get(found[0], found[0]), text) for name, text in equations.items()}
    params = {
        name: reader.value(name) for name in reader.names_in(" ".join(equations.values())) if name not in equations
    }
    return Model(equations, params | totals, {name: reader.value(name) for name in equations})
