"""Named systems, each with the regime that theory gives it."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

from sctwa.systems.system import Bounds, System


def _square(half_width: float) -> dict[str, tuple[float, float]]:
    return {"x": (-half_width, half_width), "y": (-half_width, half_width)}


def _polar(growth: str, spin: str) -> dict[str, str]:
    """dr/dt = r·growth and dθ/dt = spin, where R stands for r²."""
    growth, spin = (f"({text.replace('R', '(x**2 + y**2)')})" for text in (growth, spin))
    return {"x": f"{growth}*x - {spin}*y", "y": f"{growth}*y + {spin}*x"}


def _cycle_if(oscillates: bool) -> str:
    return "cycle" if oscillates else "point"


def _hopf_regime(mu: float, omega: float, b: float = 0.0) -> str | None:
    return None if mu > 0 and omega + b * mu == 0 else _cycle_if(mu > 0)


def simple_oscillator(a: float = 0.25, omega: float = 1.0) -> System:
    """dr/dt = r(a − r²), dθ/dt = ω. Cycles where a > 0."""
    params = {"a": a, "omega": omega}
    return System(_polar("a - R", "omega"), params, _square(1), known_regime=lambda a, omega: _hopf_regime(a, omega))


def supercritical_hopf(mu: float = 0.5, omega: float = 1.0, b: float = 0.0) -> System:
    """dr/dt = r(μ − r²), dθ/dt = ω + br². Cycles where μ > 0."""
    params = {"mu": mu, "omega": omega, "b": b}
    return System(_polar("mu - R", "omega + b*R"), params, _square(1), known_regime=_hopf_regime)


def subcritical_hopf(mu: float = -0.1, omega: float = 1.0, b: float = 0.0) -> System:
    """dr/dt = r(μ + r² − r⁴), dθ/dt = ω + br². A point and a cycle coexist where −1/4 < μ < 0."""

    def regime(mu: float, **_: float) -> str:
        return "cycle+point" if -0.25 < mu < 0 else _cycle_if(mu >= 0)

    params = {"mu": mu, "omega": omega, "b": b}
    return System(_polar("mu + R - R**2", "omega + b*R"), params, _square(1.5), known_regime=regime)


def _lienard_regime(stiffness: float, damping: float) -> str | None:
    return _cycle_if(damping < 0) if stiffness > 0 else None


def lienard_polynomial(a: float = 0.5, c: float = -0.5) -> System:
    """A Liénard oscillator with a cubic spring. Cycles where c < 0."""
    equations = {"x": "y", "y": "-(a*x + x**3) - (c + x**2)*y"}
    return System(equations, {"a": a, "c": c}, _square(4.2), known_regime=lambda a, c: _lienard_regime(a, c))


def lienard_sigmoid(a: float = 1.5, b: float = -0.3) -> System:
    """A Liénard oscillator with a saturating spring. Cycles where b < 0."""
    equations = {"x": "y", "y": "-(1/(1 + exp(-a*x)) - 0.5) - (b + x**2)*y"}
    return System(equations, {"a": a, "b": b}, _square(1.5), known_regime=lambda a, b: _lienard_regime(a, b))


def van_der_pol(mu: float = 0.5) -> System:
    """The van der Pol oscillator, scaled to have a Hopf bifurcation. Cycles where μ > 0."""
    equations = {"x": "y", "y": "mu*y - x - x**2*y"}
    return System(equations, {"mu": mu}, _square(3), known_regime=lambda mu: _cycle_if(mu > 0))


def bz_reaction(a: float = 10.0, b: float = 2.5) -> System:
    """A chemical oscillator. Its rest state is unstable, and it cycles, where b < 3a/5 − 25/a.

    For a above about 18.5 the bifurcation is subcritical, and a cycle outlasts that line by a sliver.
    """
    return System(
        {"x": "a - x - 4*x*y/(1 + x**2)", "y": "b*x*(1 - y/(1 + x**2))"},
        {"a": a, "b": b},
        {"x": (0, 10), "y": (0, 20)},
        known_regime=lambda a, b: _cycle_if(b < 3 * a / 5 - 25 / a) if min(a, b) > 0 else None,
    )


def selkov(a: float = 0.06, b: float = 0.6) -> System:
    """Sel'kov's model of glycolysis. Cycles where (a + b²)² < b² − a."""
    return System(
        {"x": "-x + a*y + x**2*y", "y": "b - a*y - x**2*y"},
        {"a": a, "b": b},
        {"x": (0, 3), "y": (0, 3)},
        known_regime=lambda a, b: _cycle_if((a + b * b) ** 2 < b * b - a) if min(a, b) > 0 else None,
    )


def _repression_gain(alpha: float, n: float, leak: float = 0.0) -> float:
    """|f′(p)| at the rest state p = f(p) of f(p) = α/(1 + pⁿ) + leak."""
    p = brentq(lambda p: alpha / (1 + p**n) + leak - p, 0, alpha + leak + 1)
    return float(alpha * n * np.power(p, n - 1) / (1 + p**n) ** 2)


def _repression_bounds(names: tuple[str, ...], least: float, alpha: float, alpha0: float = 1.0, **_: float) -> Bounds:
    return dict.fromkeys(names, (0.0, max(least, alpha + alpha0)))


def _repressilator_regime(alpha: float, beta: float, alpha0: float, n: float) -> str | None:
    if min(alpha, beta, n) <= 0 or alpha0 < 0:
        return None
    gain = _repression_gain(alpha, n, alpha0)
    return _cycle_if((beta + 1) ** 2 * (4 - 2 * gain) < 3 * gain**2 * beta)


def repressilator(alpha: float = 10.0, beta: float = 1.0, alpha0: float = 0.2, n: float = 2.0) -> System:
    """Three genes that repress each other in a ring (Elowitz and Leibler 2000): mRNAs `m_*`, proteins `p_*`."""
    equations = {}
    for gene, repressor in (("lacI", "cI"), ("tetR", "lacI"), ("cI", "tetR")):
        equations[f"m_{gene}"] = f"-m_{gene} + alpha/(1 + abs(p_{repressor})**n) + alpha0"
        equations[f"p_{gene}"] = f"beta*(m_{gene} - p_{gene})"
    params = {"alpha": alpha, "beta": beta, "alpha0": alpha0, "n": n}
    return System(
        equations, params, partial(_repression_bounds, tuple(equations), 30.0), known_regime=_repressilator_regime
    )


def _toggle_regime(alpha: float, n: float) -> str | None:
    if min(alpha, n) <= 0:
        return None
    return "point+point" if _repression_gain(alpha, n) > 1 else "point"


def toggle_switch(alpha: float = 3.0, n: float = 2.0) -> System:
    """Two genes that repress each other. With n = 2 it has two stable states where α > 2."""
    equations = {"x": "alpha/(1 + abs(y)**n) - x", "y": "alpha/(1 + abs(x)**n) - y"}
    return System(
        equations,
        {"alpha": alpha, "n": n},
        partial(_repression_bounds, tuple(equations), 4.0),
        known_regime=_toggle_regime,
    )


def _budworm_regime(r: float, q: float) -> str | None:
    if min(r, q) <= 0:
        return None
    # The discriminant of r(1 − u/q)(1 + u²) − u, a cubic whose real roots are all positive.
    a, b, c, d = -r / q, r, -r / q - 1, r
    three = 18 * a * b * c * d - 4 * b**3 * d + (b * c) ** 2 - 4 * a * c**3 - 27 * (a * d) ** 2 > 0
    return "point+point" if three else "point"


def _budworm_bounds(q: float, **_: float) -> Bounds:
    return {"u": (0, max(10.0, q))}


def budworm(r: float = 0.535, q: float = 7.5) -> System:
    """Spruce budworms, eaten by birds (Ludwig, Jones and Holling 1978). A refuge and an outbreak can coexist."""
    equations = {"u": "r*u*(1 - u/q) - u**2/(1 + u**2)"}
    return System(equations, {"r": r, "q": q}, _budworm_bounds, known_regime=_budworm_regime)


def _leslie_bounds(p: float, **thetas: float) -> Bounds:
    young = np.ceil(3.8 * max(thetas.values()))  # no image exceeds 10θ/e
    return {name: (-0.001, np.ceil((1.1 * p) ** k * young)) for k, name in enumerate("xyz"[: len(thetas)])}


def leslie(theta1: float = 19.6, theta2: float = 23.68, p: float = 0.7) -> System:
    """Leslie's map of two generations, whose fertilities θ fall with crowding. A share `p` survives to the second."""
    equations = {"x": "(theta1*x + theta2*y)*exp(-0.1*(x + y))", "y": "p*x"}
    return System(equations, {"theta1": theta1, "theta2": theta2, "p": p}, _leslie_bounds, "map")


def leslie3(theta1: float = 19.6, theta2: float = 23.68, theta3: float = 23.68, p: float = 0.7) -> System:
    """Leslie's map of three generations."""
    equations = {"x": "(theta1*x + theta2*y + theta3*z)*exp(-0.1*(x + y + z))", "y": "p*x", "z": "p*y"}
    return System(equations, {"theta1": theta1, "theta2": theta2, "theta3": theta3, "p": p}, _leslie_bounds, "map")


def cubic(lam: float = 2.0, m1: float = -1.5, m2: float = 1.5) -> System:
    """A planar cubic whose limit cycle is the ellipse −m₁(x² + m₂y²) = 1. Also usual: m₁ = −0.5, m₂ = 1.2."""
    equations = {
        "x": "lam*x - y + lam*m1*x**3 + (m2 - m1 + m1*m2)*x**2*y + lam*m1*m2*x*y**2 + m2*y**3",
        "y": "x + lam*y - x**3 + lam*m1*x**2*y + (m1*m2 - m1 - 1)*x*y**2 + lam*m1*m2*y**3",
    }
    return System(equations, {"lam": lam, "m1": m1, "m2": m2}, _square(2.5))
