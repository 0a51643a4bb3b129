"""Chaos, tori, many attractors, slow drifts, forcing and periodic variables, against published and closed forms."""

import _thread
import pickle
import signal
import threading
from functools import partial
from itertools import product

import anndata as ad
import numpy as np
import pytest
from attractors import repressilator_ring, toggle_switches
from scipy.integrate import solve_ivp

import sctwa
from sctwa import System
from sctwa._core.attractors import coverage

TURN = (0, 2 * np.pi)
PLANE = dict.fromkeys("xy", (-2, 2))
LOGISTIC = System({"x": "r*x*(1 - x)"}, {"r": 4}, {"x": (0, 1)}, "map")
HENON = System({"x": "1 - 1.4*x^2 + y", "y": "0.3*x"}, {}, {"x": (-1.5, 1.5), "y": (-0.4, 0.4)}, "map")
ROSSLER = System(
    {"x": "-y - z", "y": "x + 0.2*y", "z": "0.2 + z*(x - c)"}, {"c": 5.7}, {"x": (-5, 5), "y": (-5, 5), "z": (0, 3)}
)
DUFFING = System({"x": "y", "y": "x - x^3 - 0.3*y + g*cos(1.2*t)"}, {"g": 0.2}, PLANE)


def lorenz(rho):
    equations = {"x": "10*(y - x)", "y": "x*(rho - z) - y", "z": "x*y - 8/3*z"}
    return System(equations, {"rho": rho}, {"x": (-18.7, 18.7), "y": (-rho, rho), "z": (0, 1.8 * rho)})


def result_of(system, **options):
    return sctwa.model.dynamic_regime(system, **options).uns["regime"]


@pytest.mark.parametrize(
    ("system", "exponent"), [(lorenz(28), 0.9056), (ROSSLER, 0.0714), (HENON, 0.4192), (LOGISTIC, np.log(2))]
)
def test_published_lyapunov_exponents(system, exponent):
    result = result_of(system, n_starts=8)
    assert result["regime"] == "chaos"
    assert result["attractors"]["lyapunov"].item() == pytest.approx(exponent, rel=0.04)


def test_chaos_is_not_assigned_to_a_weak_focus():
    system = lorenz(24.5)
    adata = sctwa.model.dynamic_regime(system, rng=0)
    assert adata.uns["regime"]["regime"] == "chaos+point+point"

    def rates(_, states):
        return system(states.reshape(-1, 3)).ravel()

    run = solve_ivp(rates, (0, 150), adata.X.ravel(), "DOP853", np.linspace(100, 150, 500), rtol=1e-7, atol=1e-7)
    stays_on_one_wing = np.ptp(np.sign(run.y[::3]), axis=1) == 0
    settles = (adata.obs["regime"] == "point").to_numpy()
    assert stays_on_one_wing[settles].all()
    assert settles.sum() >= max(stays_on_one_wing.sum() - 2, 1)


def test_chaos_that_ends_is_not_an_attractor():
    assert result_of(lorenz(21), n_starts=8)["regime"] == "point+point"


@pytest.mark.parametrize(
    ("system", "regime"),
    [
        (System({"x": "2.1*x*(1 - y)", "y": "x"}, {}, dict.fromkeys("xy", (0, 0.7)), "map"), "torus"),
        (System({"x": "1.999*x*(1 - y)", "y": "x"}, {}, dict.fromkeys("xy", (0, 0.7)), "map"), "point"),
        (System({"x": "y", "y": "(1 - x^2)*y - x + 0.3*sin(1.7*t)"}, {}, PLANE), "torus"),
        (System({"x": "y", "y": "(1 - x^2)*y - x + 0.3*sin(0.95*t)"}, {}, PLANE), "cycle"),
        # Two phases lock where the difference of their frequencies, 0.6, is less than twice the coupling.
        *(
            (
                System(
                    {"a": "1 + k*sin(b - a)", "b": "1.6 + k*sin(a - b)"},
                    {"k": k},
                    dict.fromkeys("ab", TURN),
                    periodic=["a", "b"],
                ),
                regime,
            )
            for k, regime in ((0.28, "torus"), (0.32, "cycle"))
        ),
    ],
)
def test_tori_and_their_neighbours(system, regime):
    assert result_of(system, n_starts=6)["regime"] == regime


def test_seven_toggle_switches_have_128_attractors():
    result = result_of(toggle_switches(7))
    on_off = {tuple(centre[::2] > centre[1::2]) for centre in result["centres"]}
    assert (len(result["centres"]), on_off, result["complete"]) == (128, set(product((False, True), repeat=7)), True)


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(coverage, "DOUBLINGS", 1)
    with pytest.warns(UserWarning, match="likely more. Raise n_starts"):
        adata = sctwa.model.dynamic_regime(toggle_switches(7), n_starts=8)
    assert not adata.uns["regime"]["complete"]
    assert sctwa.pl.dynamic_regime(adata).get_title().endswith("× point+undetermined")


def test_a_fast_variable_does_not_hide_a_slow_one():
    equations = {"x": "1e5*(y - x)", "y": "1e-6*(3 - y)"}
    result = result_of(System(equations, {}, dict.fromkeys("xy", (0, 4)), initial={"x": 0, "y": 1}))
    np.testing.assert_allclose(result["centres"], [[3, 3]])
    assert result["attractors"]["rate"].item() == pytest.approx(1e-6, rel=1e-3)
    filling = System({"x": "1e3*(1 - x)", "y": "x"}, {}, {"x": (0, 2), "y": (0, 1e12)}, initial={"x": 0, "y": 0})
    assert result_of(filling)["regime"] == "transient"


def test_a_long_ring_of_genes_has_its_travelling_wave():
    system = repressilator_ring(27)
    start = np.where(np.arange(27) % 2, 10.0, 0.0)
    run = solve_ivp(lambda _, x: system(x), (0, 400), start, "DOP853", events=lambda _, x: x[0] - 5, rtol=1e-8)
    period = run.t_events[0][-1] - run.t_events[0][-3]
    assert result_of(system, n_starts=6)["attractors"]["period"].item() == pytest.approx(period, rel=1e-5)


@pytest.mark.parametrize(
    ("system", "axis", "doublings"),
    [
        (LOGISTIC, {"r": np.linspace(2.9, 3.56, 133)}, [3, 1 + 6**0.5, 3.54409]),
        (ROSSLER, {"c": [2.75, 2.9, 3.8, 3.9, 4.1, 4.15]}, [2.8324, 3.8374, 4.1242]),
    ],
)
def test_sweeps_see_period_doubling(system, axis, doublings):
    adata = sctwa.model.bifurcation_boundary(system, axis, budget=1, n_starts=3)
    found = adata.uns["bifurcation"]["transitions"]
    assert list(found["after"]) == [f"period-{turns} cycle" for turns in (2, 4, 8)]
    assert np.all((found["low"] <= np.add(doublings, 1e-9)) & (found["high"] > doublings))
    assert set(adata.obs["n_attractors"]) == {1}


@pytest.mark.parametrize(
    ("force", "regime", "turns"),
    [(0, "point+point", 1), (0.2, "cycle+cycle", 1), (0.28, "cycle+cycle", 2), (0.37, "cycle", 5), (0.5, "chaos", 1)],
)
def test_the_forced_duffing_oscillator(force, regime, turns):
    result = result_of(DUFFING.with_params(g=force), n_starts=8)
    assert (result["regime"], set(result["attractors"]["turns"])) == (regime, {turns})
    if "cycle" in regime:
        np.testing.assert_allclose(result["attractors"]["period"], turns * 2 * np.pi / 1.2, rtol=1e-6)


@pytest.mark.parametrize(
    ("equations", "options"),
    [
        ({"x": "sin(3*t) - x"}, {}),
        ({"x": "1 - 2*sin(1.5*time)^2 - x"}, {}),
        (lambda s, t: [np.sin(3 * t) - s[0]], {"forcing_period": 2 * np.pi}),
    ],
)
def test_a_forced_decay_follows_its_input(equations, options):
    result = result_of(System(equations, {}, {"x": (-1, 1)}, **options), n_starts=2)
    cycle = result["attractors"].loc["cycle 1"]
    assert (cycle["period"], cycle["lyapunov"]) == pytest.approx((2 * np.pi / 3, -1), rel=1e-3)
    assert result["routes"].max() == pytest.approx(10**-0.5, rel=1e-3)


def test_time_is_given_to_the_equations():
    system = pickle.loads(pickle.dumps(System({"x": "t*x"}, {}, {"x": (0, 1)})))
    np.testing.assert_allclose(system([[2], [3]], time=[5, 7]), [[10], [21]])
    np.testing.assert_allclose(system.jacobian([2], time=5), [[5]])
    np.testing.assert_allclose(system.dynamics().flow(np.ones(1), np.array([1, 2]))[-1], np.exp(1.5), rtol=1e-5)
    assert result_of(System({"x": "-x*(1 + sin(t))"}, {}, {"x": (-1, 1)}), n_starts=2)["regime"] == "point"


def test_angles(tmp_path):
    adler = System({"a": "w - sin(a)"}, {"w": 1.25}, {"a": TURN}, periodic="a")
    assert result_of(pickle.loads(pickle.dumps(adler)))["attractors"]["period"].item() == pytest.approx(
        2 * np.pi / 0.75
    )
    np.testing.assert_allclose(result_of(adler.with_params(w=0))["centres"], [[0]], atol=1e-8)
    seam = System(lambda s: [(s[0] - 0.1 * np.sin(2 * np.pi * s[0])) % 1], {}, {"x": (0, 1)}, "map", periodic="x")
    assert result_of(seam, n_starts=6)["attractors"]["rate"].item() == pytest.approx(-np.log(1 - 0.2 * np.pi), rel=1e-4)
    pendulum = System({"a": "w", "w": "0.5 - 0.2*w - sin(a)"}, {}, {"a": TURN, "w": (-4, 4)}, periodic="a")
    for system, regime in ((pendulum, "cycle+point"), (HENON, "chaos")):
        sctwa.model.dynamic_regime(system).write(tmp_path / "a.h5ad")
        ax = sctwa.pl.dynamic_regime(ad.read_h5ad(tmp_path / "a.h5ad"))
        assert (ax.get_title(), ax.lines[0].get_linestyle()) == (regime, "None")  # no line across seam or chaos


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: System({"a": "sin(a)"}, {}, {"a": (0, 6.28)}, periodic="a"), "exactly one period"),
        (lambda: System({"a": "sin(a)"}, {}, {"a": TURN}, periodic="b"), "the variables are"),
        (lambda: System({"x": "x + t"}, {}, {"x": TURN}, "map"), "A map has no time"),
        (lambda: System({"x": "-x"}, {}, {"x": TURN}, forcing_period=1), "Leave it out"),
        (lambda: result_of(System({"x": "exp(-t) - x"}, {}, {"x": TURN})), "no period.*trajectory"),
        (lambda: result_of(System({"x": "sin(t) + sin(pi*t) - x"}, {}, {"x": TURN})), "no period"),
        (lambda: result_of(System({"x": "sin(t) - x"}, {}, {"x": TURN}, forcing_period=6)), "do not repeat"),
        (lambda: sctwa.model.morse_graph(DUFFING), "depend on time"),
        (lambda: sctwa.model.ddga_landscape(DUFFING, 0.1), "depend on time"),
        (DUFFING.lattice, "depend on time"),
        (lambda: sctwa.model.ddga_landscape(System({"a": "sin(a)"}, {}, {"a": TURN}, periodic="a"), 1), "cannot wrap"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "text",
    [
        "x^y + 2^x + x^3.5/y - sqrt(x*y)",
        "sin(x)*cos(y) + tan(x*y) + exp(x)*log(y)",
        "asin(x*y) + acos(x) + atan(y) + atan2(x, y)",
        "sinh(x)*cosh(y) + tanh(x - y) + abs(x - y)*sign(y) + min(x, y) + 3*max(x, y, 0.5)",
    ],
)
def test_the_jacobian_of_every_operation(text):
    system = System({"x": text, "y": "1"}, {}, PLANE)
    states, nudges = np.random.default_rng(0).uniform(0.1, 0.9, (20, 1, 2)), 1e-6 * np.eye(2)
    slopes = (system(states + nudges) - system(states - nudges)).swapaxes(1, 2) / 2e-6
    np.testing.assert_allclose(system.jacobian(states[:, 0]), slopes, rtol=1e-6, atol=1e-8)


def test_ctrl_c_stops_compiled_work(request):
    # A process in the background ignores the signal.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    dynamics, before = lorenz(28).dynamics(), set(threading.enumerate())
    dynamics.flow_all(np.ones((1, 3)), 1, 1, error=1e-6, reach=10, most_steps=100)  # compiles it
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):  # the orbit would take about a minute
        dynamics.flow_all(np.ones((1, 3)), 5e6, 1, error=1e-6, reach=10, most_steps=10**15)
    for thread in set(threading.enumerate()) - before:
        thread.join()
