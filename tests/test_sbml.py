"""Models from SBML."""

import libsbml
import numpy as np
import pytest

import sctwa
from sctwa import System


@pytest.mark.parametrize(("number", "period"), [(3, 25.173), (12, 125.35), (73, 23.850), (730, 25.332)])
def test_published_periods(data_folder, number, period):
    system = System.from_sbml(data_folder.parent / f"models/BIOMD{number:010d}.xml")
    assert list(sctwa.model.dynamic_regime(system).uns["regime"]["attractors"]["period"]) == [
        pytest.approx(period, rel=1e-3)
    ]


@pytest.mark.parametrize("diffusion", [1e-7, 1e-3])
def test_three_like_genes_give_three_like_checkpoints(data_folder, diffusion):
    system = System.from_sbml(data_folder.parent / "models/BIOMD0000000012.xml")
    checkpoints = sctwa.model.ddga_landscape(system, diffusion).uns["landscape"]["features"].query("kind != 'basin'")
    np.testing.assert_allclose(np.diff(np.sort(checkpoints["phase"])), [2 * np.pi / 3] * 2, atol=0.1)


def test_the_catalogues_cell_cycle_is_the_files(data_folder):
    theirs, ours = (
        System.from_sbml(data_folder.parent / "models/BIOMD0000000730.xml"),
        sctwa.systems.cell_cycle(kdprb=0),
    )
    states = np.random.default_rng(0).random((20, 44)) * ours.box[1] / 2
    assert theirs.variables == ours.variables
    np.testing.assert_allclose(theirs.with_params(GF=0.5, kce=0.29, kdprb=0)(states), ours(states), atol=1e-9)


def written(folder, law="k*A*big", change=None):
    """A ⇌ 2B, from a compartment of size 2 into one of size 0.5."""
    document = libsbml.SBMLDocument(3, 1)
    model = document.createModel()
    for name, compartment, size, amount in (("A", "big", 2, 6), ("B", "small", 0.5, 1)):
        place, species = model.createCompartment(), model.createSpecies()
        place.setId(compartment), place.setSize(size), place.setConstant(True)
        species.setId(name), species.setCompartment(compartment), species.setInitialAmount(amount)
    function = model.createFunctionDefinition()
    function.setId("mass"), function.setMath(libsbml.parseL3Formula("lambda(A, k, k*A^2)"))
    for name, formula, sides, local in (("there", law, "AB", 3.0), ("back", "mass(B, k)*scale", "BA", 0.25)):
        reaction = model.createReaction()
        reaction.setId(name), reaction.setFast(False)
        for reference, species in zip((reaction.createReactant(), reaction.createProduct()), sides, strict=True):
            reference.setSpecies(species), reference.setStoichiometry({"A": 1, "B": 2}[species])
        reaction.createKineticLaw().setMath(libsbml.parseL3Formula(formula))
        parameter = reaction.getKineticLaw().createLocalParameter()
        parameter.setId("k"), parameter.setValue(local)
    model.createParameter().setId("scale")
    rule = model.createAssignmentRule()
    rule.setVariable("scale"), rule.setMath(libsbml.parseL3Formula("4*small"))
    if change:
        change(model)
    libsbml.writeSBMLToFile(document, str(folder / "model.xml"))
    return folder / "model.xml"


def test_compartments_rules_functions_and_conservation(tmp_path):
    system = System.from_sbml(written(tmp_path))
    assert (dict(system.initial), system.params["total_B"]) == ({"A": 3}, 13)
    b = (13 - 2 * 2 * 1.5) / 0.5
    assert system([1.5]) == pytest.approx((-3 * 1.5 * 2 + 0.25 * b**2 * 2) / 2)
    assert sctwa.model.dynamic_regime(system).uns["regime"]["regime"] == "point"
    assert not System.from_sbml(written(tmp_path), bounds={"A": (0, 3)}).initial


@pytest.mark.parametrize(
    ("law", "values"),
    [
        ("piecewise(1, A < 1, 5, A >= 1 && A <= 2, 9)", [1, 5, 9]),
        (
            "root(3, A) + log(2, A) + log10(A) + ln(A) + exponentiale",
            [a ** (1 / 3) + np.log2(a) + np.log10(a) + np.log(a) + np.e for a in (0.5, 2, 3)],
        ),
        ("1e-2*sec(A) - -arctan(A)/2", [0.01 / np.cos(a) + np.arctan(a) / 2 for a in (0.5, 2, 3)]),
    ],
)
def test_formulas(tmp_path, law, values):
    system = System.from_sbml(written(tmp_path, law), bounds={"A": (0.1, 3)}).with_params(back__k=0)
    np.testing.assert_allclose(-2 * system([[0.5], [2], [3]])[:, 0], values)


def _event(model):
    event = model.createEvent()
    event.setId("division"), event.createTrigger().setMath(libsbml.parseL3Formula("A > 1"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"change": _event}, r"events \(division\)"),
        ({"law": "delay(A, 1)"}, "a delay"),
        ({"law": "A*time"}, "depends on time"),
        ({"law": "floor(A)"}, "'floor'"),
        ({"change": lambda model: model.getReaction(0).setFast(True)}, r"fast reactions \(there\)"),
        ({"change": lambda model: model.createAlgebraicRule().setMath(libsbml.parseL3Formula("A - 1"))}, "algebraic"),
        ({"change": lambda model: model.getSpecies(0).unsetInitialAmount()}, "'A' no finite value"),
    ],
)
def test_refusals_name_the_construct(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        System.from_sbml(written(tmp_path, **options))


def test_what_is_no_sbml_is_refused(tmp_path):
    (tmp_path / "a.xml").write_text("<html></html>")
    with pytest.raises(ValueError, match="not an SBML model"):
        System.from_sbml(tmp_path / "a.xml")
