"""The cells at each end of the flow, and each cell's chance of coming there."""

from dataclasses import dataclass

import numpy as np

from sctwa._cells.evidence import SURE
from sctwa._cells.island import Island
from sctwa._cells.refits import Refit
from sctwa._fit.zeros import FixedPoint
from sctwa._morse.ends import FEWEST_AT_END, End

SAME_END = 3  # links between a sink's tip and a refit's; where the edge of the data is blunt, the tip wanders
TIP = 0.05  # of a basin's cells: where the flow runs off the data at full speed, so many of the last are its end
DRAWN = 0.4  # of the credit for settling, in fates: with none, no cell reaches an end whose arrows point backwards


@dataclass(frozen=True)
class Sink:
    end: End
    tip: np.ndarray
    basin: np.ndarray

    def members(self, island: Island, flowing: np.ndarray, gathering: np.ndarray) -> np.ndarray:
        """Its tip, and the landmarks joined to that where the flow has stopped, or the network sees it `gathering`."""
        stopped = island.field.is_resting & self.end.catchment
        return island.links.joined_to(self.tip, self.tip | (self.basin & flowing & (gathering | stopped)))

    def centre(
        self, island: Island, members: np.ndarray, zeros: list[FixedPoint]
    ) -> tuple[np.ndarray, FixedPoint | None]:
        """In the basis: the first stable zero among its `members`, which is returned too, or else its tip's mean."""
        zero = next((zero for zero in zeros if members[zero.landmark] and not zero.unstable), None)
        return island.in_basis(zero.place if zero else island.mean(island.positions, self.tip), members), zero


def find_sinks(island: Island, ends: list[End], looping: np.ndarray) -> list[Sink]:
    """The one with the largest basin first."""
    tips = np.arange(len(looping))[:, None] == [end.tip for end in ends]
    chances = island.chain.first_met(np.column_stack([tips, looping]), settling=1) if ends else tips
    sinks = []
    for k, end in enumerate(ends):
        basin = (chances[:, k] > SURE) & ~looping
        heights = np.where(basin & end.catchment, island.chain.progress, -np.inf)
        sinks.append(Sink(end, island.nearest(-heights, max(FEWEST_AT_END, TIP * island.count(basin))), basin))
    return sorted(sinks, key=lambda sink: -island.count(sink.basin))


def supports(island: Island, sinks: list[Sink], refits: list[Refit], looping: np.ndarray) -> np.ndarray:
    """The share of refits that have an end at each sink, and nearer to it than to any other."""
    distances, found = np.array([island.links.distances_from(sink.tip) for sink in sinks]), np.zeros(len(sinks))
    for refit in refits if sinks else ():
        tips = refit.kept[[end.tip for end in refit.ends(looping)]]
        is_near = distances[:, tips].min(axis=0) <= SAME_END * island.links.reach[tips]
        found[distances[:, tips[is_near]].argmin(axis=0)] += 1 / len(refits)
    return found.round(9)


def fates(
    island: Island,
    attractors: np.ndarray,
    lost: np.ndarray,
    sinks: list[Sink],
    refits: list[Refit],
    looping: np.ndarray,
) -> np.ndarray:
    """The mean over refits of the chance of reaching each column of `attractors`. What rows lack of 1 is unplaced.

    That is the chance of stopping at a `lost` landmark, or at an end of the refit that is none of the `sinks`. And
    a cell that has all but stopped may be at an end that was missed, so its fate is given up to even odds of that.
    """
    total, shallow_first = np.zeros(attractors.shape), sorted(sinks, key=lambda sink: sink.end.depth)
    ends = [(sink.end.catchment, island.links.distances_from(sink.tip)) for sink in shallow_first]
    for refit in refits if attractors.size and not attractors.any(axis=1).all() else ():
        stops = np.zeros((len(refit.kept), attractors.shape[1] + 1), bool)
        rows, columns = np.nonzero(np.column_stack([attractors, lost]))
        stops[refit.like[rows], columns] = True
        others = {end.tip: end.is_pool for end in refit.ends(looping)}
        for catchment, distances in ends:  # each sink takes the nearest end in its catchment for its own
            inside = {distances[refit.kept[tip]]: tip for tip in others if catchment[refit.kept[tip]]}
            others.pop(inside[min(inside)] if inside else -1, None)
        stops[[tip for tip, is_pool in others.items() if not is_pool], -1] = True
        stops &= np.cumsum(stops, axis=1) == 1
        total += refit.chain.first_met(stops, DRAWN)[refit.like, :-1]
    total *= (1 - island.field.rest[:, None] / 2) / max(len(refits), 1)
    return np.where(attractors.any(axis=1, keepdims=True), attractors, total)
