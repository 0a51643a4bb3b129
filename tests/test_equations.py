import copy
import math

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sctwa
from sctwa import System, systems


def _box(names, half_width=3):
    return dict.fromkeys(names, (-half_width, half_width))


def _result(system):
    return sctwa.model.dynamic_regime(system).uns["regime"]


@given(st.floats(-2, 2), st.floats(-2, 2), st.floats(-2, 2))
def test_field_and_jacobian_against_closed_forms(x, y, value):
    system = System({"x": "lambda*x^2 - sin(y)", "y": "E*exp(-x) + 1e-1"}, {"lambda": 0, "E": 2}, _box("xy"))
    system = system.with_params(**{"lambda": value})
    field = [value * x * x - np.sin(y), 2 * np.exp(-x) + 0.1]
    np.testing.assert_allclose(system([x, y]), field, atol=1e-12)
    np.testing.assert_allclose(system.dynamics()(np.array([x, y])), field, atol=1e-12)
    np.testing.assert_allclose(system.jacobian([x, y]), [[2 * value * x, -np.cos(y)], [-2 * np.exp(-x), 0]], atol=1e-12)


def test_changing_a_parameter_compiles_nothing():
    system = systems.selkov()
    assert system.with_params(a=0.1).dynamics().tape is system.dynamics().tape is systems.selkov(b=1).dynamics().tape
    assert copy.deepcopy(system).analytic_regime == "cycle"


@pytest.mark.parametrize(
    "text",
    ["open('touched', 'w')", "x.real", "[x][0]", "(lambda: 1)()", "2x", "", "9**9**9**9", "1/0", "sqrt(-1)", "k*x"],
)
def test_text_that_is_not_arithmetic_is_refused_and_never_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"Cannot read|not a finite real|neither a variable"):
        System({"x": text}, bounds=_box("x"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {}}, "needs finite bounds"),
        ({"bounds": {"x": (1, 0)}}, "low < high"),
        ({"bounds": _box("xz")}, "no equation"),
        ({"params": {"x": 1}}, "both a variable and a parameter"),
        ({"params": {"k": np.nan}}, "finite number"),
        ({"kind": "sde"}, "Unknown kind"),
    ],
)
def test_bad_systems(options, message):
    with pytest.raises(ValueError, match=message):
        System({"x": "-x"}, **{"bounds": _box("x"), **options})


@pytest.mark.parametrize(
    ("make", "cycling", "resting"),
    [
        (systems.simple_oscillator, {"a": 0.01, "omega": -0.3}, {"a": 0}),
        (systems.supercritical_hopf, {"mu": 0.9, "b": 1}, {"mu": -0.01}),
        (systems.lienard_polynomial, {"c": -0.05}, {"c": 0.05}),
        (systems.lienard_sigmoid, {"b": -0.9}, {"b": 0.1}),
        (systems.van_der_pol, {"mu": 0.003}, {"mu": -0.003}),
        (systems.bz_reaction, {"b": 3.4}, {"b": 3.6}),
        (systems.selkov, {"b": 0.8}, {"b": 0.9}),
        (systems.repressilator, {"alpha": 8}, {"alpha": 6}),
    ],
)
def test_both_sides_of_each_hopf_bifurcation(make, cycling, resting):
    for params, regime in ((cycling, "cycle"), (resting, "point")):
        assert _result(make(**params))["regime"] == make(**params).analytic_regime == regime


@pytest.mark.parametrize(
    ("mu", "regime"), [(-0.255, "point"), (-0.245, "cycle+point"), (-0.001, "cycle+point"), (0.01, "cycle")]
)
def test_subcritical_hopf(mu, regime):
    result = _result(systems.subcritical_hopf(mu, b=0.5))
    assert result["regime"] == result["groups"]["regime"].item() == regime
    if "cycle" in regime:
        squared_radius = (1 + np.sqrt(1 + 4 * mu)) / 2
        np.testing.assert_allclose(np.sum(result["routes"][0] ** 2, axis=1), squared_radius, rtol=1e-4)
        cycle = result["attractors"].loc["cycle 1"]
        assert cycle["period"] == pytest.approx(2 * np.pi / (1 + 0.5 * squared_radius), rel=1e-5)
        assert cycle["rate"] == pytest.approx(2 * squared_radius * (2 * squared_radius - 1), rel=1e-2)


def test_the_toggle_switch_has_its_two_states():
    result = _result(systems.toggle_switch(alpha=3))
    low, high = (3 - 5**0.5) / 2, (3 + 5**0.5) / 2
    assert result["regime"] == "point+point"
    np.testing.assert_allclose(result["centres"], [[low, high], [high, low]], atol=1e-8)
    assert _result(systems.toggle_switch(alpha=2))["regime"] == "point"


@pytest.mark.parametrize(
    ("system", "period"),
    [
        (System(lambda s, mu: (s[1], mu * (1 - s[0] ** 2) * s[1] - s[0]), {"mu": 1}, _box("xy")), 6.66329),
        (System({"x": "1e-6*y", "y": "1e-6*((1 - x^2)*y - x)"}, bounds=_box("xy")), 6.66329e6),
        (System({"x": "100*(x - x^3/3 - y)", "y": "x/100"}, bounds=_box("xy")), 162.837),
    ],
)
def test_published_periods_of_van_der_pol(system, period):
    assert _result(system)["attractors"]["period"].item() == pytest.approx(period, rel=1e-4)


@pytest.mark.parametrize(
    ("equations", "bounds", "regime"),
    [
        ({"x": "x", "y": "-y"}, _box("xy"), "transient"),
        ({"x": "-x^3"}, _box("x"), "point"),
        ({"x": "y - x", "y": "x - y"}, _box("xy"), "point"),
        ({"x": "x*(1 - y)", "y": "y*(x - 1)"}, {"x": (0.1, 3), "y": (0.1, 3)}, "cycle"),
        ({"s": "-s", "p": "sqrt(s) - p"}, {"s": (0, 4), "p": (0, 4)}, "point"),
        ({"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8/3*z"}, _box("xyz", 30), "chaos"),
        (
            {"x": "x*(1 - x - 0.8*y - 1.3*z)", "y": "y*(1 - y - 0.8*z - 1.3*x)", "z": "z*(1 - z - 0.8*x - 1.3*y)"},
            dict.fromkeys("xyz", (0, 1)),
            "undetermined",
        ),
    ],
    ids=["saddle", "flat well", "line of rest", "centre", "root of zero", "Lorenz", "heteroclinic"],
)
def test_other_kinds_of_flow(equations, bounds, regime):
    assert sctwa.model.dynamic_regime(System(equations, bounds=bounds), n_starts=8).uns["regime"]["regime"] == regime


@pytest.mark.parametrize(
    ("equations", "bounds", "regime"),
    [
        ({"x": "1.1*x - 0.4*x*y", "y": "0.1*x*y - 0.4*y"}, {"x": (0, 30), "y": (0, 12)}, "cycle"),
        ({"x": "y", "y": "x - x^3"}, _box("xy", 2), "cycle"),
        ({"x": "y", "y": "-sin(x)"}, {"x": (-3, 3), "y": (-2, 2)}, "cycle"),
        ({"s": "-0.3*s*i", "i": "0.3*s*i - 0.1*i"}, dict.fromkeys("si", (0, 1)), "point"),
    ],
    ids=["Lotka-Volterra", "Duffing", "pendulum", "SIR"],
)
def test_a_conserved_quantity_leaves_one_continuum_that_does_not_attract(equations, bounds, regime):
    result = _result(System(equations, bounds=bounds))
    assert (result["regime"], result["attractors"]["rate"].item()) == (regime, 0)


def test_an_enzyme_uses_up_its_substrate_from_every_start():
    equations = {"s": "c - 5*e*s", "e": "2*c - 5*e*s", "c": "5*e*s - 2*c", "p": "c"}
    adata = sctwa.model.dynamic_regime(System(equations, bounds=dict.fromkeys(equations, (0, 1))))
    assert set(adata.obs["regime"]) == {"point"}
    assert len(adata.uns["regime"]["attractors"]) == 1


@pytest.mark.parametrize(("capacity", "death"), [(0.5, 0.24), (3.05, 0.1), (3.9, 0.17), (9, 0.1), (8, 0.8)])
def test_predators_and_prey_that_all_but_die_out(capacity, death):
    equations = {"x": "x*(1 - x/K) - x*y/(1 + x)", "y": "y*(x/(1 + x) - m)"}
    system = System(equations, {"K": capacity, "m": death}, dict.fromkeys("xy", (0, 10)))
    assert _result(system)["regime"] == ("cycle" if capacity > 1 + 2 * death / (1 - death) else "point")


def test_a_function_need_only_work_within_its_bounds():
    bounds = dict.fromkeys("xy", (0.1, 3))
    gompertz = System(lambda s: (-s[0] * math.log(s[0]), 1 - math.sqrt(s[1])), bounds=bounds)
    np.testing.assert_allclose(_result(gompertz)["centres"], [[1, 1]])
    with pytest.raises(ValueError, match=r"math domain|expected a"):
        _result(System(lambda s: (-math.log(s[0] - 1), 1 - s[1]), bounds=bounds))


def test_orbits_outside_a_repelling_cycle_blow_up():
    equations = {"x": "-0.5*x - y + x*(x^2 + y^2)", "y": "x - 0.5*y + y*(x^2 + y^2)"}
    adata = sctwa.model.dynamic_regime(System(equations, bounds=_box("xy", 1)))
    np.testing.assert_array_equal(adata.obs["regime_group"] == "escaped", np.sum(adata.X**2, axis=1) > 0.5)


@pytest.mark.parametrize(("r", "regime", "period"), [(2.9, "point", np.nan), (3.5, "cycle", 4), (3.83, "cycle", 3)])
def test_the_logistic_map(r, regime, period):
    result = _result(System({"x": "r*x*(1 - x)"}, {"r": r}, {"x": (0, 1)}, kind="map"))
    assert result["regime"] == regime
    np.testing.assert_equal(result["attractors"]["period"].item(), period)


@pytest.mark.parametrize(
    "system",
    [
        systems.subcritical_hopf(),
        systems.repressilator(),
        System({"x": "x", "y": "y"}, bounds=_box("xy")),
        System({"x": "x - x^3"}, bounds=_box("x")),
        System({"x": "1 - 0.9*x^2 + y", "y": "0.3*x"}, bounds=_box("xy", 1), kind="map"),
    ],
)
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_results_survive_a_file_and_plot_from_it(system, form, tmp_path):
    adata = sctwa.model.dynamic_regime(system, n_starts=12)
    getattr(adata, f"write_{form}")(tmp_path / f"a.{form}")
    reloaded = getattr(ad, f"read_{form}")(tmp_path / f"a.{form}")
    for table in ("groups", "attractors"):
        pd.testing.assert_frame_equal(reloaded.uns["regime"][table], adata.uns["regime"][table])
    assert sctwa.pl.dynamic_regime(reloaded).get_title() == adata.uns["regime"]["regime"]
