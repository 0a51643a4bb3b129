from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ring, verdict
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import sctwa
from sctwa._regime.storage import SHIPPED
from sctwa.cli import main
from sctwa.train import loop
from sctwa.train.cells.examples import make_examples
from sctwa.train.draws import normal
from sctwa.train.warps import Spline, pull_back, push_forward, random_warp

seeds = st.integers(0, 2**31)


@given(seeds)
def test_splines_match_zuko(seed):
    from zuko.transforms import MonotonicRQSTransform

    rng = np.random.default_rng(seed)
    peer = MonotonicRQSTransform(*(torch.tensor(rng.standard_normal(k)) for k in (5, 5, 4)), bound=4.0)
    ours = Spline(peer.horizontal.numpy(), peer.vertical.numpy(), peer.derivatives.numpy())
    points = np.linspace(-5, 5, 101)
    np.testing.assert_allclose(ours(points), peer(torch.tensor(points)).numpy(), atol=1e-9)


@given(seeds)
def test_a_warp_carries_orbits_onto_orbits(seed):
    rng = np.random.default_rng(seed)
    warp, time = random_warp(rng), np.linspace(0, 6, 6001)
    orbit = 1.5 * np.exp((1j - 0.2) * time)
    image, velocity = push_forward(warp, orbit, (1j - 0.2) * orbit)
    np.testing.assert_allclose(np.gradient(image, time)[1:-1], velocity[1:-1], atol=0.05 * np.abs(velocity).max())
    points, arrows = normal(rng, 50), normal(rng, 50)
    np.testing.assert_allclose(pull_back(warp, points)[1](push_forward(warp, points, arrows)[1]), arrows, atol=1e-3)


def test_examples_are_seeded_finite_and_of_every_regime():
    first, again = make_examples((1,), 150), make_examples((1,), 150)
    np.testing.assert_equal(first, again)
    assert all(np.isfinite(part).all() for part in first)
    assert first[2].mean(axis=0).min() > 0.08


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    options = {"rounds": 2, "examples": 40, "device": "cpu"}
    whole = sctwa.train.fit(tmp_path / "whole.safetensors", **options)
    save = loop._save_checkpoint

    def save_then_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_save_checkpoint", save_then_stop)
        sctwa.train.fit(tmp_path / "cut.safetensors", **options)
    with pytest.raises(ValueError, match="another run"):
        sctwa.train.fit(tmp_path / "cut.safetensors", **options, seed=1)
    resumed = sctwa.train.fit(tmp_path / "cut.safetensors", **options)
    torch.testing.assert_close(load_file(resumed), load_file(whole))
    assert not list(tmp_path.glob("*.checkpoint"))
    assert verdict(*ring()[:2], weights=resumed)["p_cycle"] != verdict(*ring()[:2])["p_cycle"]


def test_a_short_run_learns_lattice_fields(tmp_path):
    weights = tmp_path / "fields.safetensors"
    assert main(["train", "-o", str(weights), "--preset", "fields", "--rounds", "2", "--examples", "2000"]) == 0
    fields = [sctwa.systems.van_der_pol(mu).lattice() for mu in (-0.7, 0.7)]
    assert list(sctwa.model.classify_fields(fields, weights=weights)["regime"]) == ["point", "cycle"]
    with pytest.raises(ValueError, match="holds a FieldNetwork"):
        verdict(*ring()[:2], weights=weights)


@pytest.mark.parametrize("without", [[], ["attention", "angles", "warps"]])
def test_the_paper_preset_and_its_ablations(tmp_path, without):
    switches = dict.fromkeys(without, False)
    weights = sctwa.train.fit(tmp_path / "p.safetensors", preset="paper", rounds=1, examples=8, **switches)
    tensors = load_file(weights)
    assert any("query" in name for name in tensors) == (not without)
    assert tensors["features.0.parametrizations.weight.original"].shape == (64, 2 if without else 1, 3, 3)
    table = sctwa.model.classify_fields(sctwa.systems.selkov().lattice(40), weights=weights)
    assert table.loc[0, "p_cycle"] + table.loc[0, "p_point"] == pytest.approx(1)


def test_bad_weights_and_options(tmp_path):
    with pytest.raises(FileNotFoundError, match="sctwa train"):
        verdict(*ring()[:2], weights=tmp_path / "none")
    with pytest.raises(ValueError, match="not a safetensors file"):
        verdict(*ring()[:2], weights=Path(__file__))
    with pytest.raises(ValueError, match='Only preset="paper"'):
        sctwa.train.fit(tmp_path / "a", attention=False)


def test_training_goes_on_from_given_weights(tmp_path):
    options = {"rounds": 1, "examples": 8, "start": SHIPPED / "CellNetwork.safetensors"}
    weights = sctwa.train.fit(tmp_path / "more.safetensors", **options)
    assert verdict(*ring()[:2], weights=weights)["p_cycle"] > 0.9
    with pytest.raises(ValueError, match="holds no FieldNetwork"):
        sctwa.train.fit(tmp_path / "other.safetensors", preset="fields", **options)


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.glob("*.safetensors")) < 5e6
