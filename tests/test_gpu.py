"""These use arrays alone, so that they run on a GPU machine that has only torch and the scientific stack."""

import numpy as np
import pytest
import torch
from unseen_populations import unseen_populations

import sctwa
from sctwa._cells.evidence import Judges
from sctwa._cells.model import Model
from sctwa._cells.verdicts import of_regions
from sctwa._core.cloud import Cloud
from sctwa._regime.classifier import Classifier
from sctwa._regime.view import make_view

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


def test_cells_get_the_same_verdicts():
    views = [make_view(positions, velocities, np.eye(2), 2) for _, _, positions, velocities in unseen_populations(50)]
    on_cpu, on_gpu = ([r.probabilities for r in Classifier(device=d).read(views)] for d in ("cpu", "auto"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)
    np.testing.assert_array_equal(np.argmax(on_gpu, axis=1), np.argmax(on_cpu, axis=1))


def test_regions_are_the_same():
    parts = [(x / x.std() + 8 * k, v / v.std()) for k, (_, _, x, v) in enumerate(unseen_populations(3))]
    cloud = Cloud(*map(np.vstack, zip(*parts, strict=True)))
    on_cpu, on_gpu = (of_regions(Model.fit(cloud, Judges(Classifier(device=d), None, 0), "")) for d in ("cpu", "cuda"))
    np.testing.assert_array_equal(on_gpu.group, on_cpu.group)
    assert [finding.regime for finding in on_gpu.findings] == [finding.regime for finding in on_cpu.findings]


def test_lattices_get_the_same_verdicts():
    fields = np.array([sctwa.systems.selkov(b=b).lattice() for b in np.linspace(0.1, 1.2, 200)])
    on_cpu, on_gpu = (sctwa.model.classify_fields(fields, device=device) for device in ("cpu", "cuda"))
    assert list(on_gpu["regime"]) == list(on_cpu["regime"])
    np.testing.assert_allclose(on_gpu["confidence"], on_cpu["confidence"], atol=1e-4)


@pytest.mark.parametrize(("preset", "rounds", "examples"), [("fields", 3, 2000), ("paper", 10, None)])
def test_weights_trained_on_the_gpu_run_on_the_cpu(tmp_path, preset, rounds, examples):
    weights = sctwa.train.fit(
        tmp_path / "w.safetensors", preset=preset, rounds=rounds, examples=examples, device="cuda"
    )
    fields = [sctwa.systems.simple_oscillator(a).lattice() for a in (-0.45, 0.45)]
    p_cycle = sctwa.model.classify_fields(fields, weights=weights, device="cpu")["p_cycle"]
    assert p_cycle[0] < p_cycle[1]
