"""Models that have no vector field, and the long run of those that have one, against closed forms and other solvers."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import sbml as benchmark
from scipy.integrate import solve_ivp

import sctwa
from sctwa import System

DIVIDING = "V' = g*V; V = 1; g = 0.1; at (V > 2): V = V/2"
NEURON = "v' = I - v; v = 0; I = 2; at (v > 1): v = 0"


def regime_of(text, **params):
    return sctwa.model.dynamic_regime(System.from_antimony(text).with_params(**params)).uns["regime"]


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        (DIVIDING, lambda t: np.exp(0.1 * (t % (10 * np.log(2))))),
        ("V' = cos(time); V = 0", np.sin),
        ("compartment c = 1; c' = 1; species V in c = 6; V -> ; 0", lambda t: 6 / (1 + t)),
        ("V = 0; J: -> n V; 1; n := time", lambda t: t**2 / 2),
        ("V' = 0; V = 0; at 2.5 after (time > 1): V = 3", lambda t: 3.0 * (t > 3.5)),
        # libroadrunner by itself steps over these two.
        ("V = 0; -> V; piecewise(1000, time - 4*floor(time/4) < 0.001, 0)", lambda t: np.ceil(t / 4)),
        ("V = 0; -> V; exp(-((time - 17)/0.2)^2)/0.2/sqrt(pi)", lambda t: 1.0 * (t > 17)),
    ],
)
def test_time_courses(text, truth):
    times = np.array([0.5, 3, 9, 21, 30])
    course = sctwa.model.trajectory(System.from_antimony(text), times)
    np.testing.assert_allclose(course[:, "V"].X[:, 0], truth(times), rtol=1e-6, atol=1e-7)


def test_an_initial_state_and_the_start_of_a_switched_parameter():
    system = System.from_antimony("x' = k; x = 0; k = 1; at (x > 5): k = 0").with_params(k=2)
    course = sctwa.model.trajectory(system, [0, 1, 9], initial={"x": 1})
    np.testing.assert_allclose(course.X, [[1, 2], [3, 2], [5, 0]])
    assert course.var["derived"].to_dict() == {"x": False, "k": True}


@pytest.mark.parametrize(
    ("text", "period"),
    [
        (DIVIDING, 10 * np.log(2)),
        (NEURON, np.log(2)),
        ("x' = sin(2*pi*time/24) - x/100; x = 0", 24),
        ("x' = -x; x = 0; n = 1; at (time > 8*n): x = x + 1, n = n + 1", 8),
        ("x' = -x; x = 0; n = 1; d = 1; at (time > 8*n): x = x + 2 + d/10, n = n + 1, d = -d", 16),
        ("v' = 1; v = 0; top = 1; at (v > top): v = 0, top = 2.2 - top", 2.2),
        ("x' = piecewise(sin(time), time > 500, 0) - x; x = 1", 2 * np.pi),
        ("x := sin(time)", 2 * np.pi),
    ],
)
def test_periods(text, period):
    result = regime_of(text)
    assert (result["regime"], result["attractors"]["period"].iloc[0]) == ("cycle", pytest.approx(period, rel=1e-5))


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("x' = k - x; x = 0; k = 1; at (time > 1e9): k = 2", 2),
        ("x' = k - x; x = 0; k = 1; at 1e9 after (x > 0.5): k = 2", 2),
        ("x' = 1 + tanh(time - 1e9) - x; x = 1", 2),
        ("x' = piecewise(sin(time), time < 500, 3) - x; x = 0", 3),
        ("x' = 3 - x; x = 0; n = 1; at (time > 8*n && n < 200): x = x + 1, n = n + 1", 3),
        ("x' = 1e-9*(5 - x); x = 1; y' = 1e3*(1 - y); y = 0", 5),
        ("x' = x*(1 - x/1e15); x = 1", 1e15),
        ("x' = 1 - 1e-10*x; x = 0", 1e10),
        ("x' = -x^3; x = 1", 0),
        ("x' = 1e-6*(2 - x) + y^1.5; y' = -y - exp(-time)*y; x = 0; y = 1", 2),
        ("x' = x*(1 - x) - x*y; y' = y*(x - 0.5); x = 0.1; y = 0", 1),  # a predator that is absent stays so
    ],
)
def test_rest_is_not_called_before_the_last_change(text, rest):
    result = regime_of(text)
    assert (result["regime"], result["centres"][0, 0]) == ("point", pytest.approx(rest, rel=1e-5, abs=1e-4))


@pytest.mark.parametrize(
    "text",
    [
        "x' = 1e-9; x = 1; y' = -y; y = 1",
        "x' = x^2 + exp(-time); x = 1",
        "x' = 1/(1 + time); x = 0",
        "x' = -1 + exp(-time); x = 1",
        "x' = 0; x = 1; n = 1; at (time > n): x = 2*x, n = n + 1",
    ],
)
def test_escapes(text):
    assert regime_of(text)["regime"] == "transient"


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr("sctwa.systems.sbml.system.WORK", 4e6)


@pytest.mark.parametrize(
    "text",
    [
        "x' = sin(time) + sin(sqrt(2)*time) - x; x = 0",
        "c' = 1; c = 0; x' = 0; x = 0.3; at (c > 1): c = 0, x = 4*x*(1 - x)",
        "x' = piecewise(sin(time), time < 1e9, 0) - x; x = 0",
        "x' = x - 1 + k; x = 1; k = 0; at (x > 5): k = 1",
        "x' = sin(time) - x; x = 0; y' = 1e-8*(1 - y); y = 0",
        "h' = v; v' = -1; h = 1; v = 0; at (h < 0): v = -0.8*v",
        "x' = sin(time) - x; x = 0; y' = 1; y = 0; at (y > 1e9): y = 0",
    ],
    ids=[
        "two frequencies",
        "chaos",
        "a switch out of reach",
        "unstable rest",
        "a slow approach",
        "endless bounces",
        "a far reset",
    ],
)
def test_what_is_not_known_is_undetermined(brief, text):
    assert regime_of(text)["regime"] == "undetermined"


def test_a_population_that_gets_very_rare_still_cycles():
    text = "x' = x*(1 - x/30) - x*y/(1 + x); y' = y*(x/(1 + x) - 0.3); x = 1; y = 1"

    def logarithms(_, z):
        x, y = np.exp(z)
        return [1 - x / 30 - y / (1 + x), x / (1 + x) - 0.3]

    run = solve_ivp(logarithms, (0, 2000), [0, 0], "LSODA", rtol=1e-9, atol=1e-9, events=lambda _, z: z[0])
    assert run.y[0].min() < np.log(1e-25)
    period = run.t_events[0][-1] - run.t_events[0][-3]
    assert list(regime_of(text)["attractors"]["period"]) == [pytest.approx(period, rel=1e-3)]


def test_a_cycle_that_begins_late(brief):
    result = regime_of("x' = piecewise(sin(time), time > 1e5, 0) - x; x = 1")
    assert list(result["attractors"]["period"]) == [pytest.approx(2 * np.pi)]


def test_a_cycle_that_feeds_a_sink_escapes(brief):
    assert regime_of("x' = sin(time) - x; x = 0; y' = x^2; y = 0")["regime"] == "transient"


def test_a_sweep_finds_the_threshold_of_firing(tmp_path):
    currents = np.linspace(0.25, 1.75, 6)
    options = {"budget": 1, "checkpoint": tmp_path / "sweep.jsonl"}
    result = sctwa.model.bifurcation_boundary(System.from_antimony(NEURON), {"I": currents}, **options)
    assert list(result.obs["label"]) == list(np.where(currents > 1, "cycle", "point"))
    with pytest.raises(ValueError, match="another problem"):
        sctwa.model.bifurcation_boundary(System.from_antimony(NEURON.replace("> 1", "> 2")), {"I": currents}, **options)


def test_the_regime_is_saved_and_drawn(tmp_path):
    system = System.from_antimony("h' = v; v' = -1; h = 1; v = 0; at (h < 0): v = -v")
    sctwa.model.dynamic_regime(system).write_h5ad(tmp_path / "a.h5ad")
    result = ad.read_h5ad(tmp_path / "a.h5ad")
    assert result.uns["regime"]["attractors"]["period"].iloc[0] == pytest.approx(8**0.5)
    assert sctwa.pl.dynamic_regime(result).get_title() == "cycle"


@pytest.mark.parametrize(
    "call",
    [
        lambda system: system([1.0]),
        lambda system: system.jacobian([1.0]),
        lambda system: sctwa.model.morse_graph(system),
        lambda system: sctwa.model.ddga_landscape(system, 0.1),
        lambda system: sctwa.datasets.simulate(system),
        lambda _: System.from_antimony("V' = 1; V = 1; split: at (V > 2): V = 1", bounds={"V": (0, 2)}),
    ],
)
def test_a_tool_that_needs_a_field_says_why_there_is_none(call):
    with pytest.raises(ValueError, match=r"events \(split\)"):
        call(System.from_antimony("V' = 1; V = 1; split: at (V > 2): V = 1"))


def test_a_course_that_blows_up_says_when():
    with pytest.raises(ValueError, match=r"gave up after time (0\.[5-9]|1 )"):
        sctwa.model.trajectory(System.from_antimony("x' = x^2; x = 1"), [0.5, 2])


def test_a_sample_of_the_test_suite(data_folder, tmp_path):
    numbers = {f"{k:05}" for k in np.random.default_rng(0).choice(1821, 90, replace=False) + 1}
    cases = list(map(benchmark.Case, benchmark.unpack("sbml_test_suite", tmp_path, lambda name: name[:5] in numbers)))
    outcomes = {case.path.name: case.outcome() for case in cases if case.has_dynamics and case.peer_passes()}
    assert len(outcomes) > 60
    assert {name: outcome for name, outcome in outcomes.items() if not outcome.startswith("passed")} == {}


@pytest.fixture(scope="module")
def biomodels(data_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("biomodels")
    return {int(path.stem[5:]): path for path in benchmark.unpack("biomodels", folder)}, folder / "reference.csv"


def test_a_sample_of_biomodels(biomodels):
    paths, reference = biomodels[0], pd.read_csv(biomodels[1], index_col="model")
    small = [number for number, path in paths.items() if path.stat().st_size < 100_000]
    sample = [*np.random.default_rng(0).choice(small, 10, replace=False), 93, 498, 1016]
    outcomes = {number: benchmark.biomodel(paths[number], reference)[0] for number in sample}
    assert [outcomes[number] for number in (93, 498, 1016)] == ["agrees"] * 3
    assert set(outcomes.values()) <= {"agrees", "refused", "undetermined"}
    assert list(outcomes.values()).count("agrees") >= 11


@pytest.mark.parametrize("number", [93, 498])
def test_the_bounds_hold_where_a_slow_model_settles(biomodels, number):
    system = System.from_sbml(biomodels[0][number])
    start = list(system.initial.values())
    end = solve_ivp(lambda _, x: system(x), (0, 1e9), start, "LSODA", rtol=1e-8, atol=1e-14).y[:, -1]
    assert np.all(end <= system.box[1])
    centre = sctwa.model.dynamic_regime(system).uns["regime"]["centres"][0]
    assert np.abs((centre - end) / system.box[1]).max() < 1e-4
