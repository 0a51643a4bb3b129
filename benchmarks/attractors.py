"""The attractors of large systems, in CPU seconds, and how soon Ctrl-C is heard."""

import os
import signal
import threading
import time

import numpy as np
from measuring import report, run_parts

import sctwa
from sctwa import System, systems


def repressilator_ring(genes):
    equations = {f"x{k}": f"10/(1 + x{(k - 1) % genes}^3) - x{k}" for k in range(genes)}
    return System(equations, {}, dict.fromkeys(equations, (0, 11)))


def toggle_switches(count):
    equations = {f"x{k}": f"10/(1 + x{k ^ 1}^2) - x{k}" for k in range(2 * count)}
    return System(equations, {}, dict.fromkeys(equations, (0, 11)))


def large():
    sctwa.model.dynamic_regime(systems.selkov())
    for name, system in (("A ring of 51 genes", repressilator_ring(51)), ("Seven switches", toggle_switches(7))):
        start = time.process_time()
        result = sctwa.model.dynamic_regime(system).uns["regime"]
        report(
            name,
            seconds=time.process_time() - start,
            attractors=len(result["attractors"]),
            undetermined=result["groups"]["p_undetermined"].item(),
        )


def _delay(call, after):
    """From the signal to the exception. NaN if the call was over by then."""
    timer, start = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)), time.perf_counter()
    timer.start()
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    timer.cancel()
    return np.nan


def interrupts():
    model, ring = sctwa.model, repressilator_ring(101)
    # An import that is cut short cannot be made again.
    (
        model.morse_graph(systems.leslie()),
        model.morse_graph(systems.selkov()),
        model.ddga_landscape(systems.selkov(), 1e-5),
    )
    calls = {
        "A ring of 101 genes": lambda: model.dynamic_regime(ring),
        "The cell cycle": lambda: model.dynamic_regime(systems.cell_cycle()),
        "The Morse graph of a flow": lambda: model.morse_graph(systems.selkov(), resolution=2048, tau=500),
        "The Morse graph of a map": lambda: model.morse_graph(systems.leslie(37, 50), resolution=6000),
        "A sweep": lambda: model.bifurcation_boundary(systems.selkov(), dict.fromkeys("ab", np.linspace(0.1, 1, 200))),
        "Langevin walkers": lambda: model.ddga_landscape(systems.selkov(), 0.001, method="langevin", n_steps=1e10),
        "Fokker–Planck": lambda: model.ddga_landscape(systems.selkov(), 0.001, method="fokker_planck", grid=800),
    }
    for name, call in calls.items():
        report(name, longest_wait=np.nanmax([_delay(call, after) for after in (0.4, 1.1, 2.3, 3.7)]))


if __name__ == "__main__":
    run_parts(large, interrupts)
