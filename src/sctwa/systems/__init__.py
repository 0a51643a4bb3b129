"""Systems of equations, and a catalogue of named ones."""

from sctwa.systems.catalogue import (
    budworm,
    bz_reaction,
    cubic,
    leslie,
    leslie3,
    lienard_polynomial,
    lienard_sigmoid,
    repressilator,
    selkov,
    simple_oscillator,
    subcritical_hopf,
    supercritical_hopf,
    toggle_switch,
    van_der_pol,
)
from sctwa.systems.cell_cycle import cell_cycle
from sctwa.systems.system import System

__all__ = [
    "System",
    "budworm",
    "bz_reaction",
    "cell_cycle",
    "cubic",
    "leslie",
    "leslie3",
    "lienard_polynomial",
    "lienard_sigmoid",
    "repressilator",
    "selkov",
    "simple_oscillator",
    "subcritical_hopf",
    "supercritical_hopf",
    "toggle_switch",
    "van_der_pol",
]
