"""Where networks run, and in what precision, without changing a setting of torch's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_RANDOM_STATE = threading.RLock()


def pick_device(device: str) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f'torch cannot use device={device!r} here. Pass device="auto" or "cpu".') from error


def exact_dtype(device: torch.device) -> torch.dtype:
    """In single precision CUDA rounds to TF32, which can change a verdict, and only global settings stop it."""
    return torch.float64 if device.type == "cuda" else torch.float32


@contextmanager
def own_random_state(device: torch.device) -> Iterator[None]:
    """Put torch's generators back afterwards. Overlapping blocks would put back each other's, so they take turns."""
    with _RANDOM_STATE, torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        yield
