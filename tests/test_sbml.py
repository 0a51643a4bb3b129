"""Models from SBML."""

import pickle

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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"law": "delay(A, 1)"}, r"a delay \(delay\(A, 1\)\)"),
        ({"law": "hill(A)"}, r"functions without a definition \(hill\)"),
        ({"law": "A*missing"}, "uses 'missing' and does not declare it"),
        ({"change": lambda model: model.getReaction(0).setFast(True)}, r"fast reactions \(there\)"),
        ({"change": lambda model: model.getReaction(0).unsetKineticLaw()}, r"without a rate law \(there\)"),
        ({"change": lambda model: model.getSpecies(0).unsetInitialAmount()}, "'A' no finite value"),
        ({"change": lambda model: model.getRule(0).setMath(libsbml.parseL3Formula("back"))}, "defined by itself"),
    ],
)
def test_refusals_name_the_construct(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        System.from_sbml(written(tmp_path, **options))


@pytest.mark.parametrize("package", ["arrays", "qual", "unheard_of"])
def test_a_package_is_refused_if_it_is_required(tmp_path, package):
    path = written(tmp_path)
    space = f'xmlns:{package}="http://www.sbml.org/sbml/level3/version1/{package}/version1"'
    text = path.read_text().replace("<sbml ", f'<sbml {space} {package}:required="true" ')
    path.write_text(text)
    with pytest.raises(ValueError, match=rf"required packages \({package}\)"):
        System.from_sbml(path)
    if package != "qual":  # which is always required
        path.write_text(text.replace('required="true"', 'required="false"'))
        assert System.from_sbml(path).variables == ("A",)


BRUSSELATOR = "X' = a + X^2*Y - b*X - X; Y' = b*X - X^2*Y; X = 1.2*a; Y = 1; a = 1; b = 1.5*a^2"


def test_an_initial_assignment_follows_its_parameters():
    system = System.from_antimony(BRUSSELATOR)
    changed = system.with_params(a=2)
    assert (changed.params["b"], changed.initial["X"]) == (6, 2.4)
    np.testing.assert_allclose(changed([1, 1]), [2 + 1 - 6 - 1, 6 - 1])
    np.testing.assert_allclose(changed.jacobian([1, 1]), [[2 - 6 - 1, 1], [6 - 2, -1]])
    values = np.linspace(0.6, 2.4, 7)  # it cycles where b > 1 + a²
    labels = sctwa.model.bifurcation_boundary(system, {"a": values}, budget=1).obs["label"]
    assert list(labels) == list(np.where(values > 2**0.5, "cycle", "point"))


def test_a_value_that_is_given_replaces_the_assignment():
    system = System.from_antimony(BRUSSELATOR).with_params(b=1).with_params(a=2)
    assert system.params["b"] == 1
    np.testing.assert_allclose(system([1, 1]), [1, 0])
    np.testing.assert_allclose(sctwa.model.dynamic_regime(system).uns["regime"]["centres"], [[2, 0.5]], rtol=1e-6)


@pytest.mark.parametrize(
    ("params", "total", "size"),
    [({}, 8, 2), ({"A0": 7}, 16, 2), ({"cell": 5}, 20, 5), ({"total_B": 10}, 10, 2), ({"total_B": 10, "A0": 1}, 10, 2)],
)
def test_a_total_follows_the_initial_state(params, total, size):
    text = "compartment cell = 2; species A in cell = A0, B in cell = 1; A0 = 3; A -> B; cell*(3*A - B)"
    system = pickle.loads(pickle.dumps(System.from_antimony(text).with_params(**params)))
    rest = total / size / 4
    assert system.params["total_B"] == pytest.approx(total)
    assert system([rest]) == pytest.approx(0, abs=1e-12)
    result = sctwa.model.dynamic_regime(system).uns["regime"]
    assert (result["centres"][0, 0], result["attractors"]["rate"].iloc[0]) == pytest.approx((rest, 4), rel=1e-5)
    course = sctwa.model.trajectory(system, [0, 50], initial={"A": 0.5})
    np.testing.assert_allclose(course[:, ["A", "B"]].X, [[0.5, total / size - 0.5], [rest, 3 * rest]], rtol=1e-7)


@pytest.mark.parametrize(
    ("law", "inside", "slope"),
    [
        ("(X - 2)^0.5", 1, 0.5),
        ("ln(X - 2)", 0, 1),
        ("1/(X - 1)", 0.5, -0.25),
        ("exp(1000*(3 - X))", 1, -1000),
        ("by_rule", 1, 0.5),
        ("piecewise(sqrt(X - 2), X < 5, sqrt(X - 5))", 1, 0.5),
        ("1e10*sqrt(1e-20*(X - 2))", 1, 0.5),
    ],
)
def test_a_branch_that_is_not_taken_may_be_undefined(law, inside, slope):
    text = f"X' = 0.5 + piecewise({law}, X > 2, 0) - X; X = 1; by_rule := sqrt(X - 2)"
    system = System.from_antimony(text)
    np.testing.assert_allclose(system([[1], [3]])[:, 0], [-0.5, inside - 2.5])
    np.testing.assert_allclose(system.jacobian([[1], [3]])[:, 0, 0], [-1, slope - 1])
    assert sctwa.model.dynamic_regime(system).uns["regime"]["centres"] == pytest.approx(0.5)


LEVEL_2 = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model>
<listOfCompartments><compartment id="cell" size="1"/></listOfCompartments>
<listOfSpecies><species id="X" compartment="cell" initialAmount="0"/></listOfSpecies>
<listOfParameters><parameter id="n" value="1.5"/></listOfParameters>
<listOfReactions><reaction id="make"><listOfProducts><speciesReference species="X"><stoichiometryMath>
<math xmlns="http://www.w3.org/1998/Math/MathML">{}</math></stoichiometryMath></speciesReference></listOfProducts>
<kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>1</cn></math></kineticLaw></reaction></listOfReactions>
</model></sbml>"""


@pytest.mark.parametrize(
    ("mathml", "counts"),
    [('<cn type="rational">3<sep/>4</cn>', [0.75, 0.75]), ("<apply><times/><cn>2</cn><ci>n</ci></apply>", [3, 8])],
)
def test_stoichiometries_of_level_2(tmp_path, mathml, counts):
    (tmp_path / "a.xml").write_text(LEVEL_2.format(mathml))
    system = System.from_sbml(tmp_path / "a.xml")
    for own, count in zip((system, system.with_params(n=4)), counts, strict=True):
        assert (own([0.0])[0], sctwa.model.trajectory(own, [1]).X[0, 0]) == pytest.approx((count, count))


def test_a_function_may_be_given_its_own_arguments_in_another_order():
    system = System.from_antimony("function f(x, y) x - 10*y end; x' = f(y, x); y' = f(x, y); x = 1; y = 2")
    np.testing.assert_allclose(system([1, 2]), [-8, -19])


def test_bad_antimony_is_refused():
    with pytest.raises(ValueError, match=r"not Antimony.*line 1"):
        System.from_antimony("A -> ; ) 3")
    with pytest.raises(ValueError, match="Nothing in the model changes"):
        System.from_antimony("a = 1; b := 2*a")


def test_what_is_no_sbml_is_refused(tmp_path):
    (tmp_path / "a.xml").write_text("<html></html>")
    with pytest.raises(ValueError, match="not an SBML model"):
        System.from_sbml(tmp_path / "a.xml")
