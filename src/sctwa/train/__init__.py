"""Train the networks on synthetic data."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path

import torch

from sctwa._core.files import check_writable
from sctwa._regime.runtime import pick_device
from sctwa._regime.storage import read_tensors
from sctwa.train.cells.recipe import CELLS
from sctwa.train.lattices.recipe import FIELDS
from sctwa.train.loop import run
from sctwa.train.paper import paper_recipe

__all__ = ["fit"]

GENTLE = 0.2  # of a recipe's learning rate, for weights that are trained already: the full rate would undo them
PRESETS = {"cells": CELLS, "fields": FIELDS, "paper": paper_recipe()}


def fit(
    output: str | PathLike[str],
    *,
    preset: str = "cells",
    rounds: int | None = None,
    examples: int | None = None,
    start: str | PathLike[str] | None = None,
    attention: bool = True,
    angles: bool = True,
    warps: bool = True,
    seed: int = 0,
    device: str = "auto",
    n_jobs: int = -1,
) -> Path:
    """Train a network on synthetic data and write its weights.

    After each round it saves `<output>.checkpoint`, and the same call resumes from there.

    Parameters
    ----------
    output
        The safetensors file to write.
    preset
        `"cells"` for `tl.dynamic_regime`, `"fields"` for `model.classify_fields`, or `"paper"` for the
        method of Moriel, Ricci and Nitzan (2024), which `model.classify_fields` also accepts.
    rounds, examples
        The number of rounds, and of examples in each. By default, the preset's.
    start
        Weights of the same preset to go on training, at a lower rate. By default they start at random.
    attention, angles, warps
        The paper's three ablations: pass `False` to train `"paper"` without that part.
    seed
        Fixes the data and the initial weights.
    device
        A torch device. `"auto"` takes a CUDA GPU if there is one.
    n_jobs
        Processes that make the data; -1 for all cores. The data do not depend on it.

    Returns
    -------
    The path of the weights, to pass as `weights=`.
    """
    if preset not in PRESETS:
        raise ValueError(f"Unknown preset {preset!r}. Choose from {list(PRESETS)}.")
    ablated = {name: False for name, on in (("attention", attention), ("angles", angles), ("warps", warps)) if not on}
    if ablated and preset != "paper":
        raise ValueError(f'Only preset="paper" can be trained without {" or ".join(ablated)}.')
    recipe = paper_recipe(**ablated) if ablated else PRESETS[preset]
    rounds = recipe.rounds if rounds is None else rounds
    examples = recipe.examples if examples is None else examples
    if rounds < 1 or examples < 2 or seed < 0:
        raise ValueError(f"Need rounds >= 1, examples >= 2 and seed >= 0; got {rounds}, {examples} and {seed}.")
    output = Path(output)
    check_writable(output)
    options = {"preset": preset, "rounds": rounds, "examples": examples, "seed": seed} | ablated
    if start is not None:
        options["start"] = json.loads(read_tensors(Path(start))[1].get("recipe", "{}"))
        recipe = replace(recipe, start=Path(start), learning_rate=GENTLE * recipe.learning_rate)
    description = json.dumps(options)
    with torch.random.fork_rng(devices=[]):
        recipe = replace(recipe, rounds=rounds, examples=examples)
        run(recipe, description, output, seed=seed, device=pick_device(device), jobs=n_jobs)
    return output
