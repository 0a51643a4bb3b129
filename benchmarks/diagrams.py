"""Bifurcation diagrams beside AUTO-07p, which is Debian's `auto-07p` and needs gfortran.

Times are CPU seconds, AUTO's being those of its processes. AUTO is given its starts and told where to switch branches.
"""

import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy
from measuring import report, run_parts
from scipy.optimize import fsolve

import sctwa
from sctwa.systems.parsing import parse

AUTO = Path(os.environ.get("AUTO_DIR", "/usr/lib/auto-07p"))


# AUTO's intervals for each lap, and its longest step as a share of the diagonal of the box and the range.
MESHES, STEPS, FINEST = (25, 50, 100), (1e-2, 3e-3, 1e-3, 3e-4), (200, 2e-4)


class Case(NamedTuple):
    system: sctwa.System
    parameter: str
    interval: tuple[float, float]
    start: list[float]  # near AUTO's first equilibrium, at the low end
    # Where AUTO is to leave a branch of cycles. At a second Hopf point it would turn and go back for ever, and it takes
    # a long period for a homoclinic orbit.
    stop: dict | None = None
    laps: int = 1  # up to which AUTO is switched at period doublings


def hodgkin_huxley():
    gates = {
        "m": ("0.1*(V + 40)/(1 - exp(-(V + 40)/10))", "4*exp(-(V + 65)/18)"),
        "h": ("0.07*exp(-(V + 65)/20)", "1/(1 + exp(-(V + 35)/10))"),
        "n": ("0.01*(V + 55)/(1 - exp(-(V + 55)/10))", "0.125*exp(-(V + 65)/80)"),
    }
    equations = {"V": "I - 120*m**3*h*(V - 50) - 36*n**4*(V + 77) - 0.3*(V + 54.4)"}
    equations |= {gate: f"{opens}*(1 - {gate}) - {shuts}*{gate}" for gate, (opens, shuts) in gates.items()}
    return sctwa.System(equations, {"I": 0}, {"V": (-80, 50), **dict.fromkeys(gates, (0, 1))})


def morris_lecar(phi, calcium, half, slope):
    equations = {
        "V": "(I - gCa*(1 + tanh((V + 1.2)/18))/2*(V - 120) - 8*w*(V + 84) - 2*(V + 60))/20",
        "w": "phi*((1 + tanh((V - V3)/V4))/2 - w)*cosh((V - V3)/(2*V4))",
    }
    params = {"I": 0, "phi": phi, "gCa": calcium, "V3": half, "V4": slope}
    return sctwa.System(equations, params, {"V": (-80, 60), "w": (0, 1)})


def rossler():
    equations = {"x": "-y - z", "y": "x + a*y", "z": "b + z*(x - c)"}
    return sctwa.System(equations, {"a": 0.2, "b": 2, "c": 4}, {"x": (-8, 8), "y": (-8, 8), "z": (0, 10)})


def tristable_switch():
    """Two genes that repress each other and activate themselves."""
    rate = "{0}**4/(0.5**4 + {0}**4) + 0.5**4/(0.5**4 + {1}**4) - k*{0}"
    return sctwa.System({"x": rate.format("x", "y"), "y": rate.format("y", "x")}, {"k": 1}, dict.fromkeys("xy", (0, 4)))


def stepped_switch():
    """One gene that activates itself at two thresholds."""
    return sctwa.System({"x": "s + x**8/(1 + x**8) + x**16/(2**16 + x**16) - x"}, {"s": 0.5}, {"x": (0, 4)})


def lorenz():
    equations = {"x": "10*(y - x)", "y": "x*(r - z) - y", "z": "x*y - 8*z/3"}
    return sctwa.System(equations, {"r": 28}, {"x": (-25, 25), "y": (-30, 30), "z": (-5, 55)})


CASES = {
    "Hodgkin–Huxley": Case(hodgkin_huxley(), "I", (0, 200), [-65, 0.05, 0.6, 0.3], {"UZSTOP": {1: 154}}),
    "Morris–Lecar, Hopf": Case(morris_lecar(0.04, 4.4, 2, 30), "I", (0, 300), [-60, 0], {"STOP": ["LP2"]}),
    "Morris–Lecar, saddle loop": Case(
        morris_lecar(0.23, 4, 12, 17.4), "I", (-30, 150), [-75, 0], {"UZSTOP": {11: 200}}
    ),
    "Sel'kov": Case(sctwa.systems.selkov(), "b", (0.1, 1.2), [0.1, 1.4], {"UZSTOP": {1: 0.89}}),
    "Rössler": Case(rossler(), "a", (0.05, 0.3855), [0, -0.5, 0.5], laps=8),
    "repressilator": Case(sctwa.systems.repressilator(), "alpha", (1, 100), [1] * 6),
    "tristable switch": Case(tristable_switch(), "k", (0.5, 2.5), [2, 2]),
    "tristable gene": Case(stepped_switch(), "s", (0.1, 1.2), [0.1]),
}
AUTO_KINDS = {
    1: "branch_point",
    2: "fold",
    3: "hopf",
    5: "fold_of_cycles",
    6: "branch_point",
    7: "period_doubling",
    8: "torus",
}
AUTO_STOP = -4


def _fortran(case):
    system, d = case.system, len(case.system.variables)
    names = {name: sympy.Symbol(f"U({k + 1})") for k, name in enumerate(system.variables)}
    names |= {name: sympy.Float(value) for name, value in system.params.items()}
    names[case.parameter] = sympy.Symbol("PAR(1)")
    rates = [
        sympy.fcode(parse(text, names), f"F({k + 1})", standard=95, source_format="free")
        for k, text in enumerate(system.equations.values())
    ]
    start = fsolve(system.with_params(**{case.parameter: case.interval[0]}), case.start, xtol=1e-12)
    lines = [
        "subroutine func(ndim, U, icp, PAR, ijac, F, dfdu, dfdp)",
        f"double precision U({d}), PAR(*), F({d}), dfdu(*), dfdp(*)",
        *rates,
        "end\nsubroutine stpnt(ndim, U, PAR, t)",
        f"double precision U({d}), PAR(*), t",
        *(f"U({k + 1}) = {value:.17f}d0" for k, value in enumerate(start)),
        f"PAR(1) = {case.interval[0]}d0",
        *(f"end\nsubroutine {unused}" for unused in ("bcnd", "icnd", "fopt", "pvls")),
    ]
    return "\n".join([*lines, "end\n"])


def _children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _call(folder, *command):
    before = _children()
    subprocess.run(command, cwd=folder, check=True, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return _children() - before


def _compile(folder, case):
    """With the commands of AUTO's own makefile."""
    (folder / "model.f90").write_text(_fortran(case))
    fortran = ("gfortran", "-g", "-O2", "-fPIC", "-fopenmp")
    compiling = _call(folder, *fortran, "-c", "model.f90")
    return compiling + _call(folder, *fortran, "model.o", *AUTO.glob("lib/*.o"), "-o", "model")


def _run(folder, case, share, restart, **constants):
    """The seconds, the labelled points as (type, label, value), and the solutions to restart from."""
    low, high = case.interval
    step = share * float(np.hypot(np.linalg.norm(np.ptp(case.system.box, axis=0)), high - low))
    constants = {
        "NDIM": len(case.system.variables),
        "ILP": 1,
        "ISP": 2,
        "JAC": 0,
        "NCOL": 4,
        "IAD": 3,
        "IID": 0,
        "NMX": 99999,
        "NPR": 99999,
        "MXBF": 10,
        "ITMX": 8,
        "ITNW": 7,
        "NWTN": 3,
        "THL": {11: 0.0},
        "EPSL": 1e-7,
        "EPSU": 1e-7,
        "EPSS": 1e-6,
        "DS": step / 10,
        "DSMIN": 1e-7,
        "DSMAX": step,
        "RL0": low - 1e-9,
        "RL1": high,
        **constants,
    }
    (folder / "fort.2").write_text("".join(f"{name}={value}\n" for name, value in constants.items()))
    (folder / "fort.3").write_text(restart)
    seconds = _call(folder, "./model")
    rows = [line.split() for line in (folder / "fort.7").read_text().splitlines() if line.split()[0] != "0"]
    labelled = [(int(np.fmod(int(row[2]), 10)), int(row[3]), float(row[4])) for row in rows if row[3] != "0"]
    return seconds, [one for one in labelled if low <= one[2] <= high], (folder / "fort.8").read_text()


def _auto(folder, case, mesh, share):
    """Its points as (kind, value), and the seconds that it ran."""
    running, found, restart = _run(folder, case, share, "", IPS=1, IRS=0, ICP=[1], ISW=1)
    starts, stop = [(restart, label, 1, 1) for kind, label, _ in found if kind == 3][:1], case.stop or {}
    for restart, label, switch, laps in starts:
        seconds, labelled, solutions = _run(
            folder, case, share, restart, IPS=2, IRS=label, ICP=[1, 11], ISW=switch, NTST=mesh * laps, **stop
        )
        running, found = running + seconds, found + labelled
        starts += [(solutions, label, -1, 2 * laps) for kind, label, _ in labelled if kind == 7 and laps < case.laps]
    kinds = AUTO_KINDS | ({AUTO_STOP: "homoclinic"} if 11 in stop.get("UZSTOP", ()) else {})
    return [(kinds[kind], value) for kind, _, value in found if kind in kinds], running


def _errors(points, truth):
    """Relative, for each true point. It is 1 for one that is missing."""
    return [min([1, *(abs(value / true - 1) for kind, value in points if kind == wanted)]) for wanted, true in truth]


def _ours(case):
    start = time.process_time()
    points = sctwa.model.bifurcation_diagram(case.system, case.parameter, case.interval).uns["diagram"]["points"]
    return points[["kind", "value"]].to_numpy().tolist(), time.process_time() - start


def _compare(name, case, folder):
    points, first = _ours(case)
    _compile(folder, case)
    truth, _ = _auto(folder, case, *FINEST)
    # AUTO is timed at the coarsest settings that still give all its points to five digits, and at the coarsest of all.
    ladder = [(mesh, share) for share in STEPS for mesh in MESHES]
    enough = next((one for one in ladder if max(_errors(_auto(folder, case, *one)[0], truth)) < 1e-5), FINEST)
    times = [
        (_compile(folder, case), *(_auto(folder, case, *one)[1] for one in (enough, ladder[0])), _ours(case)[1])
        for _ in range(9)
    ]
    (compiling, running, hurried, warm), errors = np.median(times, axis=0), _errors(points, truth)
    report(
        name,
        points=len(points),
        auto_points=len(truth),
        largest_error=max(errors),
        first=first,
        warm=warm,
        auto_mesh=enough[0],
        auto_step=enough[1],
        auto_compile=compiling,
        auto_run=running,
        against_both=(compiling + running) / warm,
        against_run=running / warm,
        against_coarsest=(compiling + hurried) / warm,
    )
    for (kind, value), error in zip(truth, errors, strict=True):
        print(f"  {kind} {value:.9g}: {error:.0e}")


def beside_auto():
    _ours(Case(sctwa.systems.bz_reaction(), "b", (1, 5), []))  # imports, and loads the compiled loops
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            _compare(name, case, Path(folder))


if __name__ == "__main__":
    run_parts(beside_auto)
