"""The device and the threads that networks run on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def pick_device(device: str) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f'torch cannot use device={device!r} here. Pass device="auto" or "cpu".') from error


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """torch's threads all wait when another thread of ours holds one of them up."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads - 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def exact_inference() -> Iterator[None]:
    """Full single precision, so that a GPU gives the CPU's verdicts."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield
