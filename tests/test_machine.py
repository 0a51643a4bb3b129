"""Other settings, other threads, little memory and read-only folders."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import ring, verdict
from threadpoolctl import threadpool_info, threadpool_limits

import sctwa
from sctwa._core import memory
from sctwa._core.compiling import one_blas_thread
from sctwa._regime import storage
from sctwa._regime.lattice.network import FieldNetwork
from sctwa._regime.network import CellNetwork

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these limits.")


def verdicts(seed):
    """Of both networks. The tools keep their last fit, so each test brings its own seed."""
    lattice = sctwa.model.classify_fields(sctwa.systems.supercritical_hopf(mu=0.4).lattice(), device="cpu")
    return verdict(*ring(seed=seed)[:2], device="cpu")["regime"], lattice["regime"][0]


@pytest.mark.parametrize(("seed", "precision"), [(101, "ieee"), (102, "tf32")])
def test_torch_may_have_a_precision_set(monkeypatch, seed, precision):
    monkeypatch.setattr(torch.backends, "fp32_precision", precision, raising=False)
    assert verdicts(seed) == ("cycle", "cycle")
    assert torch.backends.fp32_precision == precision


def test_torch_settings_are_unchanged_even_during_a_call(tissue):
    def settings():
        return torch.get_num_threads(), torch.backends.cudnn.deterministic

    before, during = settings(), set()
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: during.add(settings())):
        sctwa.tl.morse_graph(tissue[:850].copy())
    assert during == {before}


def test_overlapping_calls_give_blas_its_threads_back():
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 2


class OnMps(torch.Tensor):
    def double(self):
        raise TypeError("Cannot convert a MPS Tensor to float64")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_a_device_needs_no_doubles():
    def to_mps(module, inputs, output):
        if isinstance(module, CellNetwork):
            return tuple(part.as_subclass(OnMps) for part in output)
        return output.as_subclass(OnMps) if isinstance(module, FieldNetwork) else None

    with torch.nn.modules.module.register_module_forward_hook(to_mps):
        assert verdicts(103) == ("cycle", "cycle")


def test_the_networks_run_in_the_precision_that_cuda_gets(monkeypatch):
    monkeypatch.setattr(storage, "exact_dtype", lambda device: torch.float64)
    monkeypatch.setattr(storage, "_load", storage._load.__wrapped__)
    assert verdicts(104) == ("cycle", "cycle")


@on_linux
def test_guards_respect_the_limit_of_the_process():
    process, system = psutil.Process(), sctwa.systems.selkov()
    morse_graph, limits = sctwa.model.morse_graph, process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 4 * 10**8, limits[1]))
    try:
        with pytest.raises(ValueError, match=r"0\.4 GB is free"):
            morse_graph(system, resolution=2500)
    finally:
        process.rlimit(psutil.RLIMIT_AS, limits)


@on_linux
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/memory.max": "9000",
                "job/memory.current": "5000",
                "job/memory.stat": "anon 4000\nactive_file 300\ninactive_file 700",
            },
        ),
        (
            "3:cpu:/\n4:memory:/docker/hidden",
            {
                "memory/memory.limit_in_bytes": "9000",
                "memory/memory.usage_in_bytes": "5000",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 1000",
            },
        ),
    ],
)
def test_free_memory_in_a_cgroup(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.free_memory() == 5000


def test_code_compiles_with_no_writable_installation_or_home(tmp_path):
    """A file where a folder must go stops root too, which permissions do not."""
    package = shutil.copytree(
        Path(sctwa.__file__).parent, tmp_path / "sctwa", ignore=shutil.ignore_patterns("__pycache__", "weights")
    )
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.endswith(("CACHE_DIR", "CACHE_HOME"))}
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp"), "PYTHONPATH": str(tmp_path)}
    code = (
        "import numba, numpy as np; from sctwa._boundary.strategies import _spaced;"
        "print(_spaced(np.eye(2), np.zeros(2), 2), _spaced.stats.cache_path)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.startswith(f"{np.arange(2)} {tmp_path / 'tmp'}")
    assert not list((tmp_path / "tmp").iterdir())
