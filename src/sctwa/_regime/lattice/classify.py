"""Probabilities of the regimes for many lattice fields."""

from concurrent.futures import ThreadPoolExecutor
from os import PathLike

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from sctwa._core.compiling import one_blas_thread
from sctwa._regime.lattice.evidence import gather_evidence
from sctwa._regime.lattice.network import FIELD_REGIMES, FieldNetwork
from sctwa._regime.lattice.paper import PASSES, PaperNetwork
from sctwa._regime.runtime import own_random_state
from sctwa._regime.storage import load_network

POINTS_PER_CHUNK = 64 * 64 * 32  # stays in cache
CHUNKS_PER_BATCH = 32
LEAST_SEEN = 0.03  # share of the lattice that must have arrows


def _by_evidence(network: nn.Module, chunks: list[np.ndarray], weight: torch.Tensor) -> torch.Tensor:
    with one_blas_thread(), ThreadPoolExecutor(torch.get_num_threads()) as threads:
        evidence = list(threads.map(gather_evidence, chunks))
    inputs = [torch.from_numpy(np.concatenate(part)).to(weight) for part in zip(*evidence, strict=True)]
    probabilities = network(*inputs).cpu().double().softmax(-1)
    barely_seen = inputs[0][..., 2].mean(dim=(1, 2)).cpu() < LEAST_SEEN
    probabilities[barely_seen] = torch.eye(len(FIELD_REGIMES)).to(probabilities)[FIELD_REGIMES.index("undetermined")]
    return probabilities


def _as_published(network: nn.Module, chunks: list[np.ndarray], weight: torch.Tensor) -> torch.Tensor:
    batches = (
        torch.tensor(np.ascontiguousarray(chunk), dtype=torch.float32).nan_to_num().to(weight) for chunk in chunks
    )
    with own_random_state(weight.device):
        torch.manual_seed(0)
        logits = torch.cat([torch.stack([network(batch) for _ in range(PASSES)]).mean(0) for batch in batches])
    return nn.functional.pad(logits.cpu().double().softmax(-1), (0, len(FIELD_REGIMES) - 2))


def field_probabilities(vectors: np.ndarray, weights: str | PathLike[str] | None, device: str) -> np.ndarray:
    """For (n, ny, nx, 2) vectors over a square, (n, len(FIELD_REGIMES)) probabilities."""
    network = load_network(weights, device, FieldNetwork, PaperNetwork)
    method = _by_evidence if isinstance(network, FieldNetwork) else _as_published
    size = max(1, POINTS_PER_CHUNK // (vectors.shape[1] * vectors.shape[2]))
    chunks = [vectors[start : start + size] for start in range(0, len(vectors), size)]
    results = [np.empty((0, len(FIELD_REGIMES)))]
    for start in tqdm(range(0, len(chunks), CHUNKS_PER_BATCH), desc="Classifying fields", delay=3, leave=False):
        with torch.inference_mode():
            batch = method(network, chunks[start : start + CHUNKS_PER_BATCH], next(network.parameters()))
        results.append(batch.numpy())
    return np.concatenate(results)
