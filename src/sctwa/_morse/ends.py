"""Where a chain's flow ends. These are only claims, for the evidence to judge."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sctwa._morse.chain import Chain

# The least depth of an end, in links. Where the flow runs straight on, with this cosine, noise alone leaves hollows in
# the edge of the data that are up to three times as deep.
SHALLOWEST, RAGGED, STRAIGHT = 0.5, 1.5, 0.8
FEWEST_AT_END = 10  # cells; an end of fewer seldom recurs in another sample
EARLY, DEEP = 1 / 3, 4  # a share of all progress, and links: the pancreas's pool of G1 cells is within both by half


@dataclass(frozen=True)
class End:
    tip: int
    col: int  # the landmark over which the easiest way on leads
    catchment: np.ndarray  # the landmarks that lie beyond the last fork on the way to it
    depth: float
    is_pool: bool  # shallow and early, as where progenitors linger


@njit(cache=True)
def _flood(order: np.ndarray, starts: np.ndarray, heads: np.ndarray, tips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join landmarks in this order. Where two parts meet, the one that began later is taken into the other.

    Returns, for each landmark, the tip that it joined or was taken into, and for tips the step at which that was.
    `tips` starts as −1, or as the common tip of landmarks that are one part from the outset.
    """
    rank, taken = np.empty(len(order), np.int64), np.full(len(order), len(order) - 1)
    rank[order] = np.arange(len(order))
    for step, landmark in enumerate(order):
        best = landmark
        for joining in (False, True):
            for other in heads[starts[landmark] : starts[landmark + 1]]:
                if rank[other] < step:
                    while tips[other] != other:
                        other = tips[other]
                    if joining and other != best:
                        tips[other], taken[other] = best, step
                    best = other if rank[other] < rank[best] else best
        if tips[landmark] < 0:
            tips[landmark], taken[landmark] = best, step if best != landmark else len(order) - 1
    return tips, taken


def _peaks(chain: Chain, progress: np.ndarray, counts: np.ndarray, looping: np.ndarray) -> list[End]:
    """Those that stand clear of every way on, to a higher peak or to a `looping` landmark."""
    links, headings, order = chain.links, chain.field.headings, np.lexsort((-progress, ~looping))
    tips, taken = _flood(order, links.starts, links.heads, np.where(looping, order[0], -1))
    rank, heights, ends = np.argsort(order), progress - progress[order[taken]], []
    for tip in np.flatnonzero(~looping & (heights > 0)):
        own = np.arange(len(links)) == tip
        while (more := own[tips] & ~own).any():
            own |= more
        own &= rank <= taken[tip]
        depth = heights[tip] / np.median(links.reach[own])
        is_early = progress[tip] < progress.min() + EARLY * np.ptp(progress)
        runs_straight = headings[tip] @ headings[order[taken[tip]]] > STRAIGHT
        if tips[tip] == tip or (
            depth >= (RAGGED if runs_straight else SHALLOWEST) and counts[own].sum() >= FEWEST_AT_END
        ):
            ends.append(End(int(tip), int(order[taken[tip]]), own, depth, bool(depth < DEEP and is_early)))
    return sorted(ends, key=lambda end: -end.depth)


def find_ends(chain: Chain, counts: np.ndarray, looping: np.ndarray) -> list[End]:
    """The peaks of progress, the deepest first. Cells are slow at a saddle too, but part there for several ends."""
    ends = _peaks(chain, chain.progress, counts, looping)
    if len(ends) < 2:
        return ends
    plain = [end.tip for end in _peaks(chain, chain.travelled, counts, looping) if end.depth > RAGGED]
    doubtful = [end for end in ends if not end.catchment[plain].any()]
    if len(plain) + looping.any() < 2 or not doubtful:
        return ends
    stops = np.column_stack([np.arange(len(looping))[:, None] == plain, looping])
    fates = chain.first_met(stops)
    saddles = {end.tip for end in doubtful if np.ptp(fates[end.catchment], axis=0).max() > 0.5}
    return [end for end in ends if end.tip not in saddles]
