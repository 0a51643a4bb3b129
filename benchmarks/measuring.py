"""What the benchmarks share."""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

SHARED = Path(os.environ.get("SCTWA_SHARED", Path(__file__).parents[2] / "shared"))
DATA = SHARED / "data"


def report(test, **figures):
    print(f"{test}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


def best_time(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def best_on_new_cells(call, adata, repeats=3):
    """A tool would reuse the fit that is stored with a result, so each repeat gets a copy that has none."""
    fresh = [adata.copy() for _ in range(repeats)]
    return best_time(lambda: call(fresh.pop()), repeats)


class Run(NamedTuple):
    seconds: float
    peak: float  # megabytes, of the whole process
    added: float  # to the peak, by the statement


def in_new_process(setup, statement, **environment):
    peak = "int(Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0]) / 1024"
    lines = [
        "import time",
        "from pathlib import Path",
        setup,
        f"start, before = time.perf_counter(), {peak}",
        statement,
    ]
    program = "\n".join([*lines, f"print(time.perf_counter() - start, {peak}, {peak} - before)"])
    options = {"cwd": Path(__file__).parent, "env": os.environ | environment, "text": True}
    return Run(*map(float, subprocess.check_output([sys.executable, "-c", program], **options).split()[-3:]))


def run_parts(*parts):
    """Run those named on the command line, or all."""
    warnings.simplefilter("ignore")
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        print(f"\n## {name}", flush=True)
        by_name[name]()
