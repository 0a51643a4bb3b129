"""The tape against sympy and mpmath: values, intervals, and orbits."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sctwa
from sctwa._core.intervals import enclose
from sctwa.systems import parsing

FUNCTIONS = {name: getattr(mpmath, name) for name in parsing.FUNCTIONS if name not in ("abs", "min", "max")}
FORMULAS = [
    *(f"{name}(x)" for name in FUNCTIONS if name != "atan2"),
    *("atan2(x, y)", "abs(x) - y", "min(x, y, a)", "max(x, -y)", "x*y - a", "x/y", "a/(1 + x**2)", "x**3", "x**4"),
    *("x**(-2)", "x**(-3)", "x**a", "abs(x)**y", "(a*x + 23.68*y)*exp(-0.1*(x + y))", "1/(1 + exp(400*x))"),
    *("sin(1000*x)*cos(pi*y)", "sqrt(x**2 + y**2)", "x - x*y/3 + 0.7"),
]
ends = st.floats(-6, 6) | st.sampled_from([0.0, 1.0, -1.0, 2.0, np.pi / 2, np.pi])
widths = st.sampled_from([0.0, 1e-12, 1e-3]) | st.floats(0, 4)


@pytest.mark.parametrize("formula", FORMULAS)
@settings(max_examples=40)
@given(lows=st.tuples(ends, ends, ends), sizes=st.tuples(widths, widths, widths))
def test_intervals_hold_the_exact_values(formula, lows, sizes):
    box = np.array([lows, np.add(lows, sizes)])
    tape = sctwa.System({"x": formula, "y": "y"}, {"a": 0}, {"x": (0, 1), "y": (0, 1)}).dynamics().tape
    low, high = enclose(box[None, :, :2].copy(), tape, box[:, 2:].copy())[0, :, 0]
    exact = formula.replace("23.68", "mpf('23.68')").replace("0.1", "mpf('0.1')").replace("0.7", "mpf('0.7')")
    shares = np.vstack([np.indices((2, 2, 2)).reshape(3, -1).T, np.random.default_rng(0).random((8, 3))])
    with mpmath.workdps(50):
        for point in np.clip(box[0] + shares * sizes, *box):
            try:
                value = eval(
                    exact,
                    FUNCTIONS | {"mpf": mpmath.mpf, "pi": mpmath.pi},
                    dict(zip("xya", map(mpmath.mpf, point), strict=True)),
                )
            except ZeroDivisionError:
                continue
            # An interval that is not finite is refused by its user, and so claims nothing.
            if isinstance(value, mpmath.mpf) and mpmath.isfinite(value) and np.isfinite([low, high]).all():
                assert low <= value <= high


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_interval_of_a_point_is_tight(formula):
    system = sctwa.System({"x": formula, "y": "y"}, {"a": 1.5}, {"x": (0, 1), "y": (0, 1)})
    ends = enclose(np.array([[[0.3, 0.8]] * 2]), system.dynamics().tape, np.full((2, 1), 1.5))[0, :, 0]
    np.testing.assert_allclose(ends, system([0.3, 0.8])[0], rtol=1e-10)


def test_orbits_are_as_exact_as_asked():
    dynamics = sctwa.systems.simple_oscillator(a=0.25, omega=2).dynamics()
    radii, times = np.linspace(0.05, 1, 300)[:, None], np.arange(1, 5)
    exact = 0.5 / np.sqrt(1 + (0.25 / radii**2 - 1) * np.exp(-0.5 * times)) * np.exp(2j * times)
    efforts = []
    for error in (1e-5, 1e-10):
        paths, effort = dynamics.flow_all(radii * [1, 0], 1.0, 4, error=error, reach=1, most_steps=10_000)
        assert np.abs(paths @ [1, 1j] - exact).max() < 30 * error
        efforts.append(effort.mean())
    assert 6 < efforts[1] / efforts[0] < 12  # ten times the steps for five more digits: order five
