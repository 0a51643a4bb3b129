"""Saving a figure without replacing a picture of the user's."""

import os
from itertools import chain, count
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from sctwa._core.files import replacing

CREATOR = "sctwa"


def _is_ours(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get("Creator") == CREATOR
    except (OSError, Image.DecompressionBombError):
        return False


def free_name(stem: str) -> Path:
    """For a figure that the user did not name: the first `.png` that is free, or that we wrote."""
    names = map(Path, chain([f"{stem}.png"], (f"{stem}-{number}.png" for number in count(1))))
    path = next(name for name in names if not os.path.lexists(name) or _is_ours(name))
    if path.stem != stem:
        print(f"{stem}.png is not marked as a figure of sctwa's, so it is kept. The figure goes to {path}.")
    return path


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150, metadata={"Creator": CREATOR})
