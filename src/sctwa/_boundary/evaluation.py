"""Calling a function on many arguments: in batches, through joblib, with a checkpoint, and past failures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

from sctwa._boundary.checkpoint import Checkpoint

BATCHES_PER_WORKER, LARGEST_BATCH = 4, 32


class Scored(NamedTuple):
    """A label, with the confidence of whatever gave it."""

    label: Any
    confidence: float


class Answer(NamedTuple):
    label: bool | int | float | str | None  # None if the call failed
    confidence: float
    failure: str


def _answer(function: Callable[..., Any], arguments: dict[str, Any]) -> Answer:
    try:
        found = function(**arguments)
    except Exception as error:
        return Answer(None, np.nan, f"{type(error).__name__}: {error}")
    label, confidence = found if isinstance(found, Scored) else (found, 1.0)
    label = label.item() if isinstance(label, np.generic | np.ndarray) and label.size == 1 else label
    if label is None or (isinstance(label, float) and np.isnan(label)):
        return Answer(None, np.nan, f"The label was {label}.")
    return Answer(label if type(label) in (bool, int, float) else str(label), confidence, "")


def _batch(function: Callable[..., Any], keys: Sequence[str], arguments: Sequence[dict[str, Any]]) -> dict[str, Answer]:
    return {key: _answer(function, own) for key, own in zip(keys, arguments, strict=True)}


@dataclass(frozen=True)
class Evaluator:
    n_jobs: int | None
    checkpoint: Checkpoint

    def __call__(self, function: Callable[..., Any], calls: dict[str, dict[str, Any]], progress: tqdm) -> list[Answer]:
        """`calls` has the keywords of each call, under a key that names it in the checkpoint."""
        answers = {key: Answer(*self.checkpoint.answers[key]) for key in calls if key in self.checkpoint.answers}
        progress.update(len(answers))
        keys = [key for key in calls if key not in answers]
        size = min(LARGEST_BATCH, len(keys) // (BATCHES_PER_WORKER * effective_n_jobs(self.n_jobs)) + 1)
        batches = (keys[start : start + size] for start in range(0, len(keys), size))
        parallel = Parallel(self.n_jobs, batch_size=1, return_as="generator_unordered")
        for done in parallel(delayed(_batch)(function, batch, [calls[key] for key in batch]) for batch in batches):
            self.checkpoint.add(done)
            answers |= done
            progress.update(len(done))
        return [answers[key] for key in calls]
