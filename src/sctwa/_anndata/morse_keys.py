"""Where a Morse graph is stored, and its colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from anndata import AnnData

from sctwa._anndata.palettes import DISTINCT_COLOURS, colours

NO_ATTRACTOR = {"escaped": "#8C8C8C", "undecided": "#FFFFFF"}


@dataclass(frozen=True)
class MorseKeys:
    graph: str

    def named(self, ending: str) -> str:
        return f"{str(self.graph).removesuffix('_graph')}_{ending}"

    @property
    def set(self) -> str:
        return self.named("set")

    @property
    def basin(self) -> str:
        return self.named("basin")

    def palette(self, adata: AnnData, names: Sequence[str], groupby: str | None = None) -> dict[str, str]:
        """Attractors are listed last, and take the first colours. A set named after a cluster takes its colour."""
        ours = dict(zip(list(names)[::-1], cycle(DISTINCT_COLOURS), strict=False))
        return colours(
            adata,
            self.set,
            NO_ATTRACTOR | ours | {str(name): own for name, own in colours(adata, groupby or "", {}).items()},
        )

    def palettes(self, adata: AnnData, names: Sequence[str], groupby: str | None = None) -> dict[str, dict[str, str]]:
        return dict.fromkeys((self.set, self.basin), self.palette(adata, names, groupby))
