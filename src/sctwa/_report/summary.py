"""Several tools on one object, with their main tables and one figure, for the command line."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import sctwa
from sctwa import pl, tl
from sctwa._anndata.containers import Container, Data
from sctwa._report.figures import save_figure
from sctwa.pl.cycle import period_text
from sctwa.tl.landscape import NoRecurrenceError

TABLES = {
    "regime": ["groups"],
    "morse": ["nodes", "edges"],
    "landscape": ["attractors"],
    "boundary": ["transitions", "half_maximal", "comparisons"],
    "cycle": ["stages"],
}
QUESTIONS = {
    "regime": "Which cells cycle, and which settle?",
    "morse": "Which states lead to which?",
    "landscape": "Where do cells linger?",
    "boundary": "Where does the regime change?",
    "cycle": "Where in the cell cycle is each cell?",
}


def _as_text(table: pd.DataFrame) -> str:
    shown = table.loc[:, (table.notna() & (table != "")).any()]
    small = dict.fromkeys(
        ("p_value", "p_value_flow", "fdr", "diffusion", "phase_diffusion", "bayes_factor"), "{:.2g}".format
    )
    exact = dict.fromkeys(("position", "low", "high"), "{:.4g}".format)
    return shown.to_string(
        float_format="{:.2f}".format, formatters=small | exact, na_rep="", index=table.index.name is not None
    )


@dataclass(frozen=True)
class Summary:
    """`keys` has the `key_added` of each tool that is to run."""

    data: Data
    keys: dict[str, str]
    groupby: str | None = None
    along: list[str] | None = None
    samples: str | None = None
    weights: str | None = None
    basis: str | None = None
    vkey: str = "velocity"
    mod: str | None = None
    mask_obs: str | None = None
    device: str = "auto"
    batch_key: str | None = None
    use_rep: str | None = None
    half_life: float | None = None

    def run(self) -> None:
        """Cells without a landscape do not stop the other tools."""
        if self.batch_key is not None or self.use_rep is not None:
            sctwa.pp.velocity(
                self.data, batch_key=self.batch_key, use_rep=self.use_rep, mod=self.mod, mask_obs=self.mask_obs
            )
        for tool, key in list(self.keys.items()):
            shared = {name: getattr(self, name) for name in ("basis", "vkey", "mod", "mask_obs", "weights", "device")}
            if tool == "regime":
                tl.dynamic_regime(self.data, self.groupby, key_added=key, **shared)
            elif tool == "morse":
                tl.morse_graph(self.data, groupby=self.groupby, key_added=key, **shared)
            elif tool == "cycle":
                tl.cycle_phase(self.data, half_life=self.half_life, key_added=key, **shared)
            elif tool == "boundary":
                tl.bifurcation_boundary(self.data, self.along or [], groupby=self.samples, key_added=key, **shared)
            else:
                try:
                    tl.ddga_landscape(self.data, key_added=key, **shared)
                except NoRecurrenceError as error:
                    if len(self.keys) == 1:
                        raise
                    print(error)
                    del self.keys[tool]

    def report(self, picture: Path) -> None:
        ncols = min(2, len(self.keys))
        nrows = -(-len(self.keys) // ncols)
        figure = Figure(figsize=(8.5 * ncols, 5 * nrows), layout="constrained")
        for (tool, key), part in zip(
            self.keys.items(), figure.subfigures(nrows, ncols, squeeze=False).flat, strict=False
        ):
            part.suptitle(QUESTIONS[tool] if len(self.keys) > 1 else "", fontweight="bold")
            result = Container.of(self.data, self.mod, key=key).adata.uns[key]
            for name in (name for name in TABLES[tool] if name in result):
                print(f"{key}, {name}:\n{_as_text(result[name]) if len(result[name]) else 'none'}\n")
            for name, unit in zip(result["params"].get("along", ()), result.get("units", ()), strict=True):
                if unit:
                    print(f"{name} is in {unit}.")
            if tool == "cycle":
                print(*filter(None, (result["direction"], period_text(result))), sep="\n")
            if result.get("n_cells_nan"):
                print(f"Left out {result['n_cells_nan']} cells with a NaN.")
            if tool == "morse":
                pl.morse_graph(self.data, key=key, mod=self.mod, ax=part.subplots(1, 2, width_ratios=(1.6, 1)))
            else:
                draw = {
                    "regime": pl.dynamic_regime,
                    "landscape": pl.ddga_landscape,
                    "boundary": pl.bifurcation_boundary,
                    "cycle": pl.cycle_phase,
                }
                draw[tool](self.data, key=key, mod=self.mod, ax=part.add_subplot())  # type: ignore[operator]
        save_figure(figure, picture)
        print(f"Saved {picture}")
