"""Tables of equilibria and phase portraits, against closed forms."""

from math import comb

import numpy as np
import pytest
from diagrams import lorenz

import sctwa
from sctwa import System, systems


def flow(bounds=(-2, 2), **equations):
    return System(equations, bounds=dict.fromkeys(equations, bounds))


def drawn(ax, label):
    points = np.vstack([line.get_xydata() for line in ax.lines if line.get_label() == label])
    return points[np.isfinite(points[:, 0])]


def test_the_equilibria_of_lorenz():
    table, arm = sctwa.model.equilibria(lorenz()), np.sqrt(72)
    assert table[["x", "y", "z"]].to_numpy() == pytest.approx(np.array([[-arm, -arm, 27], [0, 0, 0], [arm, arm, 27]]))
    assert list(table["kind"]) == ["saddle-focus", "saddle", "saddle-focus"]
    assert list(table["n_unstable"]) == [2, 1, 2]
    eigenvalues = table.filter(like="eigenvalue").to_numpy()
    assert eigenvalues[1] == pytest.approx([(np.sqrt(1201) - 11) / 2, -8 / 3, -(np.sqrt(1201) + 11) / 2])
    assert np.poly(eigenvalues[0]) == pytest.approx([1, 41 / 3, 304 / 3, 1440])


def test_all_of_many_equilibria_are_found():
    table = sctwa.model.equilibria(flow(**{name: f"{name} - {name}**3" for name in "uvwxy"}))
    assert table["n_unstable"].value_counts().to_dict() == {k: comb(5, k) * 2 ** (5 - k) for k in range(6)}


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (flow(x="-x - y", y="x - y"), [("focus", "stable")]),
        (flow(x="x + y", y="y"), [("node", "unstable")]),
        (flow(x="-x**3"), [("degenerate", "neutral")]),
        (flow(x="x**2 - 0.6*x + 0.09", y="y"), [("degenerate", "unstable")]),
        (flow(x="x**2 - 1e-6"), [("node", "stable"), ("node", "unstable")]),
        (flow((0, 3), x="x - x*y", y="x*y - y"), [("saddle", "unstable"), ("centre", "neutral")]),
        (flow(x="1/(x - 0.5)"), []),
        (flow(x="3 - x"), []),
    ],
)
def test_kinds(system, expected):
    table = sctwa.model.equilibria(system)
    assert list(zip(table["kind"], table["stability"], strict=True)) == expected


def test_a_map_has_multipliers():
    table = sctwa.model.equilibria(System({"x": "2.5*x*(1 - x)"}, bounds={"x": (0, 1)}, kind="map"))
    assert table[["x", "eigenvalue_1"]].to_numpy() == pytest.approx(np.array([[0, 2.5], [0.6, -0.5]]))
    assert list(table["stability"]) == ["unstable", "stable"]


def test_refusals():
    with pytest.raises(ValueError, match="not isolated"):
        sctwa.model.equilibria(flow((0, 2), s="-s*i", i="s*i - i"))
    with pytest.raises(ValueError, match="Rename"):
        sctwa.model.equilibria(flow(kind="-kind"))
    with pytest.raises(ValueError, match=r"must name 2 of \['x', 'y', 'z'\]"):
        sctwa.pl.phase_portrait(lorenz(), ["x", "w"])


@pytest.mark.parametrize("variables", ["xy", "yx"])
def test_nullclines_and_equilibria(variables):
    system = System({"x": "x*(1 - x/3.5) - x*y/(1 + x)", "y": "y*(x/(1 + x) - 0.5)"}, bounds={"x": (0, 4), "y": (0, 3)})
    ax, order = sctwa.pl.phase_portrait(system, list(variables), n_starts=4), np.argsort(list(variables))
    x, y = drawn(ax, "x nullcline").T[order]
    assert y[x > 0] == pytest.approx(((1 - x / 3.5) * (1 + x))[x > 0], abs=1e-3)
    assert np.ptp(y[x == 0]) > 2.9  # the edge of the box is a nullcline too
    x, y = drawn(ax, "y nullcline").T[order]
    assert x[y > 0] == pytest.approx(1, abs=1e-3)
    assert drawn(ax, "saddle")[:, order] == pytest.approx(np.array([[0, 0], [3.5, 0]]))
    assert drawn(ax, "unstable point")[0, order] == pytest.approx([1, 10 / 7])


def test_a_pole_is_no_nullcline():
    ax = sctwa.pl.phase_portrait(flow(x="-x", y="-y/(1.003 - x)"), n_starts=1)
    assert drawn(ax, "y nullcline")[:, 1] == pytest.approx(0, abs=0.02)


def test_coexisting_attractors():
    ax = sctwa.pl.phase_portrait(systems.subcritical_hopf(mu=-0.16), n_starts=8)
    assert np.hypot(*drawn(ax, "cycle").T) == pytest.approx(0.8**0.5, rel=1e-4)
    assert drawn(ax, "stable point") == pytest.approx(np.zeros((1, 2)), abs=1e-8)


def test_a_chaotic_attractor_is_drawn_by_an_orbit():
    ax = sctwa.pl.phase_portrait(System({"x": "3.9*x*(1 - x)"}, bounds={"x": (0, 1)}, kind="map"), n_starts=2)
    x = max((line.get_xdata() for line in ax.lines), key=len)
    assert (x.min(), x.max()) == pytest.approx((3.9 * 0.975 * 0.025, 0.975), abs=1e-3)


def test_time_and_periodic_variables():
    forced = System({"x": "-a*x + sin(t)"}, {"a": 1}, {"x": (-2, 2)})
    with pytest.raises(ValueError, match="depend on time"):
        sctwa.model.bifurcation_diagram(forced, "a", (1, 2))
    pendulum = System(
        {"q": "v", "v": "a - 0.2*v - sin(q)"}, {"a": 0.5}, {"q": (0, 2 * np.pi), "v": (-4, 4)}, periodic="q"
    )
    with pytest.raises(ValueError, match=r"periodic variables \['q'\]"):
        sctwa.model.bifurcation_diagram(pendulum, "a", (0, 2))
    assert sctwa.model.equilibria(pendulum.with_params(a=0))["q"].to_numpy() == pytest.approx([0, np.pi], abs=1e-8)
    [cycle] = (line for line in sctwa.pl.phase_portrait(pendulum, n_starts=8).lines if line.get_label() == "cycle")
    assert np.ptp(drawn(cycle.axes, "cycle")[:, 0]) > 6
    assert np.nanmax(np.abs(np.diff(cycle.get_xdata()))) < 0.2  # no stroke across the seam
