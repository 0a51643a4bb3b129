"""Calling a function on many arguments: in batches, through joblib, with a checkpoint, and past failures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits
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


def _batch(function: Callable[..., Any], calls: dict[str, dict[str, Any]]) -> dict[str, Answer]:
    return {key: _answer(function, arguments) for key, arguments in calls.items()}


def _forked_batch(function: Callable[..., Any], calls: dict[str, dict[str, Any]]) -> dict[str, Answer]:
    """OpenMP's threads do not survive a fork, and torch would wait for them for ever."""
    with threadpool_limits(1, "openmp"):
        return _batch(function, calls)


def in_batches(
    function: Callable[..., Any], calls: dict[str, dict[str, Any]], n_jobs: int | None
) -> Iterator[dict[str, Answer]]:
    """The answers of each batch, as it is finished."""
    keys, at_once = list(calls), BATCHES_PER_WORKER * effective_n_jobs(n_jobs)
    size = min(LARGEST_BATCH, len(keys) // at_once + 1)
    batches = [{key: calls[key] for key in keys[start : start + size]} for start in range(0, len(keys), size)]
    if get_active_backend()[0].supports_return_generator:
        parallel = Parallel(n_jobs, batch_size=1, return_as="generator_unordered")
        yield from parallel(delayed(_batch)(function, batch) for batch in batches)
        return
    # The multiprocessing backend returns only whole lists, and cannot pickle a lambda.
    function = wrap_non_picklable_objects(function, keep_wrapper=False)
    with Parallel(n_jobs, batch_size=1) as parallel:
        for start in range(0, len(batches), at_once):
            yield from parallel(delayed(_forked_batch)(function, one) for one in batches[start : start + at_once])


@dataclass(frozen=True)
class Evaluator:
    n_jobs: int | None
    checkpoint: Checkpoint

    def __call__(self, function: Callable[..., Any], calls: dict[str, dict[str, Any]], progress: tqdm) -> list[Answer]:
        """`calls` has the keywords of each call, under a key that names it in the checkpoint."""
        answers = {key: Answer(*self.checkpoint.answers[key]) for key in calls if key in self.checkpoint.answers}
        progress.update(len(answers))
        for done in in_batches(function, {key: calls[key] for key in calls if key not in answers}, self.n_jobs):
            self.checkpoint.add(done)
            answers |= done
            progress.update(len(done))
        return [answers[key] for key in calls]
