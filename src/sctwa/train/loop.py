"""The training loop: seeded, resumable after each round, with progress."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor, nn
from torch.nn import functional
from tqdm.auto import tqdm

from sctwa._regime.storage import read_tensors, save_network, write_tensors
from sctwa.train.recipe import Recipe

CHUNK = 250  # examples per seed, so that the data do not depend on the number of workers
WARM_UP = 0.03


def _examples(recipe: Recipe, seed: tuple[int, int], jobs: int, device: torch.device) -> list[Tensor]:
    starts = range(0, recipe.examples, CHUNK)
    chunks = Parallel(jobs if len(starts) > 8 else 1)(
        delayed(recipe.make_examples)((*seed, start), min(CHUNK, recipe.examples - start)) for start in starts
    )
    return [torch.from_numpy(np.concatenate(column)).to(device) for column in zip(*chunks, strict=True)]


def _rounds(recipe: Recipe, seed: int, first: int, jobs: int, device: torch.device) -> Iterator[list[Tensor]]:
    """Each round's examples from `first` on, and one more set to calibrate on."""
    if not recipe.fresh_examples:
        yield from repeat(_examples(recipe, (seed, 0), jobs, device))
    makers = [partial(_examples, recipe, (seed, round_), jobs, device) for round_ in range(first, recipe.rounds + 1)]
    if device.type == "cpu":
        yield from (make() for make in makers)
        return
    with ThreadPoolExecutor(1) as background:  # the cores make the next round while the GPU trains
        ahead = background.submit(makers[0])
        for make in makers[1:]:
            ready, ahead = ahead.result(), background.submit(make)
            yield ready
        yield ahead.result()


def _batches(data: list[Tensor], size: int) -> Iterator[list[Tensor]]:
    order = torch.randperm(len(data[0])).to(data[0].device)
    for rows in order.tensor_split(max(1, len(order) // size)):
        yield [column[rows].float() for column in data]


def _save_checkpoint(
    path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, description: str, rounds: int
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    write_tensors(path, tensors, recipe=description, rounds=str(rounds))


def _resume(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, description: str) -> int:
    """Restore a checkpoint, if there is one, and return the rounds that it had finished."""
    if not path.exists():
        return 0
    tensors, metadata = read_tensors(path)
    if metadata["recipe"] != description:
        raise ValueError(
            f"{path} is the checkpoint of another run, {metadata['recipe']}. "
            "Repeat those options to resume it, or delete it to start again."
        )
    owned: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        owner, name = key.split("/")
        owned.setdefault(owner, {})[name] = tensor
    network.load_state_dict(owned.pop("network"))
    # The fused optimizer needs its moments laid out in memory as their parameters are.
    for index, parameter in enumerate(network.parameters()):
        for name, tensor in owned[str(index)].items():
            if name != "step":
                owned[str(index)][name] = torch.empty_like(parameter).copy_(tensor)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(i): s for i, s in owned.items()}})
    return int(metadata["rounds"])


@torch.no_grad()
def _temperature(logits: Tensor, targets: Tensor) -> Tensor:
    candidates = torch.logspace(-0.3, 0.5, 81, device=logits.device)
    return candidates[torch.stack([functional.cross_entropy(logits / t, targets) for t in candidates]).argmin()]


def run(recipe: Recipe, description: str, output: Path, *, seed: int, device: torch.device, jobs: int) -> None:
    """Train, keeping `<output>.checkpoint` until the weights are written."""
    torch.manual_seed(seed)
    network = recipe.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.start is not None:
        tensors, metadata = read_tensors(recipe.start)
        if metadata.get("network") != type(network).__name__:
            raise ValueError(
                f"{recipe.start} holds no {type(network).__name__}. Start from weights of the same preset."
            )
        network.load_state_dict(tensors | {"temperature": torch.ones(())} if "temperature" in tensors else tensors)
    optimizer = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    checkpoint = output.with_name(output.name + ".checkpoint")
    finished = _resume(checkpoint, network, optimizer, description)
    steps_per_round = recipe.passes * max(1, recipe.examples // recipe.batch_size)
    total, step = recipe.rounds * steps_per_round, finished * steps_per_round
    supply = _rounds(recipe, seed, finished, jobs, device)
    with tqdm(total=total, initial=step, desc="Training", unit="step", smoothing=0, mininterval=1) as progress:
        for round_ in range(finished, recipe.rounds):
            data = next(supply)
            torch.manual_seed(int(np.random.default_rng((seed, round_)).integers(2**62)))
            summed_loss = torch.zeros((), device=device)
            for _ in range(recipe.passes):
                for batch in _batches(data, recipe.batch_size):
                    share = np.interp((step + 0.5) / total, (0, WARM_UP, 1), (0, 1, 0)) if recipe.anneal else 1
                    optimizer.param_groups[0]["lr"] = recipe.learning_rate * float(share)
                    loss = recipe.loss(network, batch, step % 8)
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    summed_loss += loss.detach()
                    step += 1
                    progress.update()
            if not summed_loss.isfinite():
                raise FloatingPointError("Training diverged. Delete the checkpoint and try another seed.")
            progress.set_postfix(loss=f"{summed_loss / steps_per_round:.4f}")
            _save_checkpoint(checkpoint, network, optimizer, description, round_ + 1)
    if recipe.verdicts is not None:
        unseen = [column[:8000] for column in next(supply)]
        with torch.no_grad():
            pairs = [recipe.verdicts(network.eval(), batch) for batch in _batches(unseen, recipe.batch_size)]
        network.temperature = _temperature(*map(torch.cat, zip(*pairs, strict=True)))
    save_network(network, output, description)
    checkpoint.unlink()
