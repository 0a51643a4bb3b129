"""Cells with their true regimes, and what a population of them is called."""

from dataclasses import dataclass, replace

import numpy as np

from sctwa._regime.labels import CYCLE, POINT, REGIMES, TRANSIENT, UNDETERMINED
from sctwa.train.draws import widest_gap

# Degrees, against the number of cells: a wider gap is no accident of sampling, and opens the route.
CLOSED_GAP = ((25, 60, 150), (130, 105, 75))


@dataclass(frozen=True)
class Scene:
    """Per cell: position and velocity, regime, and offset from the loop or sink that it belongs to."""

    z: np.ndarray
    v: np.ndarray
    regime: np.ndarray
    offset: np.ndarray
    part: np.ndarray

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, cells: np.ndarray) -> "Scene":
        return Scene(*(column[cells] for column in vars(self).values()))

    def moved(self, factor: complex = 1, shift: complex = 0, pace: float = 1) -> "Scene":
        return replace(self, z=self.z * factor + shift, v=self.v * (factor / abs(factor) * pace))


def scene(z: np.ndarray, v: np.ndarray, regime: int | np.ndarray, offset: np.ndarray | None = None) -> Scene:
    """One part, centred on its loop or sink unless `offset` says otherwise, at about unit speed."""
    regimes = np.broadcast_to(regime, z.shape).copy()
    pace = np.abs(v).sum() / max(len(v), 1) or 1.0
    return Scene(z, v / pace, regimes, z if offset is None else offset, np.zeros(len(z), int))


def join(*scenes: Scene) -> Scene:
    firsts = np.cumsum([0, *(s.part.max(initial=0) + 1 for s in scenes)])
    parts = [replace(s, part=s.part + first) for s, first in zip(scenes, firsts, strict=False)]
    return Scene(*map(np.concatenate, zip(*(vars(s).values() for s in parts), strict=True)))


def cut(whole: Scene, keep: np.ndarray) -> Scene | None:
    """The kept cells, with broken loops and severed sinks now transient. None where that is unclear."""
    regime = whole.regime.copy()
    for part in np.unique(whole.part[whole.regime < TRANSIENT]):
        members = (whole.part == part) & (whole.regime < TRANSIENT)
        offset, kept = whole.offset[members], keep[members]
        if kept.all():
            continue
        if whole.regime[members][0] == CYCLE:
            before, after = widest_gap(np.angle(offset)), widest_gap(np.angle(offset[kept]))
            broken, intact = after > before + 35 and after > 60, after < before + 10 and kept.mean() > 0.5
        else:
            core = kept[np.abs(offset) <= np.quantile(np.abs(offset), 0.3)].mean()
            broken, intact = core < 0.15, core > 0.8
        if broken:
            regime[members] = TRANSIENT
        elif not intact:
            return None
    return replace(whole, regime=regime)[keep]


def loops_are_closed(cells: Scene) -> bool:
    looping = cells.regime == CYCLE
    loops = (np.angle(cells.offset[looping & (cells.part == part)]) for part in np.unique(cells.part[looping]))
    return all(len(angle) >= 14 and widest_gap(angle) <= np.interp(len(angle), *CLOSED_GAP) for angle in loops)


def population_regime(regime: np.ndarray) -> np.ndarray:
    """Probabilities of the regimes for a whole population. Between the clear cases they ramp."""
    share = np.bincount(regime, minlength=len(REGIMES)) / len(regime)
    target = np.zeros(len(REGIMES), np.float32)
    for code, ramp in ((CYCLE, (0.22, 0.4)), (POINT, (0.25, 0.5)), (UNDETERMINED, (0.5, 0.8))):
        target[code] = (1 - target.sum()) * np.interp(share[code], ramp, (0, 1))
    target[TRANSIENT] = max(0, 1 - target.sum())
    return target
