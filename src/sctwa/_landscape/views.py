"""The plane on which a landscape is shown, and the lattice there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sctwa._landscape.mixture import Shadow

SIDE, MOST_POINTS = 200, 4_000_000
MARGIN = 4.5  # standard deviations


@dataclass(frozen=True)
class Plane:
    """A state's place is `state @ loadings`. Principal components have their `shares` of the variance."""

    loadings: np.ndarray
    labels: list[str]
    shares: np.ndarray

    @classmethod
    def of_axes(cls, names: Sequence[str], axes: Sequence[int]) -> "Plane":
        """A system of one variable has one axis, and loads nothing on the second."""
        loadings = np.zeros((len(names), 2))
        loadings[axes, range(len(axes))] = 1
        return cls(loadings, [*(names[axis] for axis in axes), ""][:2], np.full(2, np.nan))

    @classmethod
    def principal(cls, covariance: np.ndarray) -> "Plane":
        variances, axes = np.linalg.eigh(covariance)
        loadings = axes[:, :-3:-1]
        largest = loadings[np.abs(loadings).argmax(axis=0), [0, 1]]
        return cls(loadings * np.sign(largest), ["PC1", "PC2"], variances[:-3:-1] / variances.sum())


def named_axes(plane: object, names: Sequence[str]) -> list[int] | None:
    """None for the principal components."""
    if plane is None:
        return list(range(len(names))) if len(names) <= 2 else None
    if isinstance(plane, str) and plane == "pca" and len(names) > 1:
        return None
    given = list(plane) if isinstance(plane, list | tuple | np.ndarray) else []
    axes = [names.index(one) if one in names else one for one in given]
    if (
        len(axes) != 2
        or axes[0] == axes[1]
        or not all(isinstance(k, int | np.integer) and 0 <= k < len(names) for k in axes)
    ):
        raise ValueError(f"plane must be 'pca', or two of the variables {list(names)} by name or index; not {plane!r}.")
    return axes


def checked_grid(grid: object, dimensions: int) -> tuple[np.ndarray, np.ndarray] | int:
    """The values along each axis, or how many there are to be."""
    complaint = "grid must be a number of points a side, or (x values, y values), each finite and increasing."
    if grid is None or isinstance(grid, int | np.integer):
        sizes = [SIDE if grid is None else int(grid)] * 2
        checked: tuple[np.ndarray, np.ndarray] | int = sizes[0]
    else:
        try:
            given = [np.array(values, float) for values in grid]  # type: ignore[attr-defined]
        except (TypeError, ValueError) as error:
            raise ValueError(complaint) from error
        given = given[:1] * 2 if dimensions == 1 else given
        if len(given) != 2 or not all(v.ndim == 1 and np.isfinite(v).all() and (np.diff(v) > 0).all() for v in given):
            raise ValueError(complaint)
        sizes, checked = [len(values) for values in given], (given[0], given[1] if dimensions > 1 else np.zeros(1))
    if min(sizes) < 3:
        raise ValueError(f"{complaint} It needs three points a side.")
    if sizes[0] * sizes[1] ** (dimensions > 1) > MOST_POINTS:
        raise ValueError(f"The grid has {sizes[0]} × {sizes[1]} points, and the limit is {MOST_POINTS:,}. Use fewer.")
    return checked


def window_of(shadow: Shadow, margin: float = MARGIN) -> np.ndarray:
    """The lower and the upper corner."""
    spreads = margin * np.sqrt(np.maximum(np.diagonal(shadow.covariances, axis1=1, axis2=2), 0))
    return padded(np.array([(shadow.means - spreads).min(axis=0), (shadow.means + spreads).max(axis=0)]), 0.03)


def padded(window: np.ndarray, share: float) -> np.ndarray:
    sides = np.ptp(window, axis=0)
    return window + np.outer([-1, 1], share * np.where(sides > 1e-9 * sides.max(), sides, sides.max() or 1))


def lattice(
    grid: tuple[np.ndarray, np.ndarray] | int, window: np.ndarray, dimensions: int
) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(grid, int):
        return grid
    x, y = np.linspace(window[0], window[1], grid).T
    return x, y if dimensions > 1 else np.zeros(1)


def evened(values: np.ndarray) -> np.ndarray:
    """The values if they are evenly spaced, or else even ones that are about as fine."""
    steps = np.diff(values)
    if len(steps) == 0 or np.ptp(steps) < 1e-3 * steps.mean():
        return values
    return np.linspace(values[0], values[-1], int(min(np.ptp(values) / steps.min() + 1, 1500)))
