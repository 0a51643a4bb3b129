"""The regimes of samples along their covariates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sctwa.pl.drawing import literal

MARKERS = "os^DvP"


def _fit_scale(ax: Axes, which: str, values: np.ndarray) -> None:
    """Doses that span decades get a logarithmic axis, with room for zero."""
    positive = np.unique(values[values > 0])
    if (
        values.min() >= 0
        and 2 < len(positive) <= 30
        and positive[-1] > 50 * positive[0]
        and np.median(positive) < positive[-1] / 8
    ):
        getattr(ax, f"set_{which}scale")("symlog", linthresh=positive[0], linscale=0.5)


def _axis_label(result: Mapping[str, Any], axis: int) -> str:
    name, unit = result["params"]["along"][axis], result["units"][axis]
    return literal(f"{name} ({unit})" if unit else name)


def _draw_samples(ax: Axes, x: np.ndarray, y: np.ndarray, samples: pd.DataFrame, palette: Mapping[str, str]) -> None:
    conditions = samples.get("condition", pd.Series("", samples.index))
    for regime, colour in palette.items():
        if (samples["regime"] == regime).any():
            ax.plot([], [], "o", color=colour, label=regime)
    for k, condition in enumerate(conditions.unique()):
        own, marker = (conditions == condition).to_numpy(), MARKERS[k % len(MARKERS)]
        ax.scatter(
            x[own],
            y[own],
            c=[palette[r] for r in samples["regime"][own]],
            marker=marker,
            s=45,
            edgecolors="white",
            linewidths=0.5,
            zorder=3,
        )
        if condition:
            ax.plot([], [], marker, color="0.4", label=f" {literal(condition)}")


def _along_one(ax: Axes, result: Mapping[str, Any], palette: Mapping[str, str]) -> None:
    samples, values, transitions = result["samples"], result["covariates"][:, 0], result["transitions"]
    _fit_scale(ax, "x", values)
    # Conditions that agree would hide each other, so each is drawn a little nearer the middle.
    inset = 0.03 * np.minimum(pd.factorize(samples["condition"])[0], 5) if "condition" in samples else 0
    _draw_samples(ax, values, inset + (1 - 2 * inset) * samples["p_cycle"].to_numpy(), samples, palette)
    for k, row in enumerate(transitions.to_dict("records")):
        ax.axvspan(row["low"], row["high"], color="0.5", alpha=0.15, lw=0, label=None if k else "95% interval")
        ax.axvline(row["position"], color="0.2", linewidth=1)
        first, here, last = ax.xaxis.get_transform().transform([values.min(), row["position"], values.max()])
        side = "left" if here - first < 0.6 * (last - first) else "right"
        whose = f"{literal(row['condition'])}: " if "condition" in row else ""
        text = f" {whose}{row['before']} → {row['after']} at {row['position']:.3g} "
        ax.text(row["position"], 0.55 - 0.07 * k, text, fontsize=8, ha=side, transform=ax.get_xaxis_transform())
    height = "probability that the sample cycles" if result["params"]["groupby"] else "cycling, in bins of cells"
    ax.set(xlabel=_axis_label(result, 0), ylabel=height, ylim=(-0.05, 1.05))


def _across_two(ax: Axes, result: Mapping[str, Any], palette: Mapping[str, str], axes: list[int]) -> None:
    """Of more covariates, this is the view along the others. Replicates are drawn side by side."""
    names, columns = (list(np.asarray(values)[axes]) for values in (result["params"]["along"], result["columns"]))
    x, y = result["covariates"][:, axes].T
    _fit_scale(ax, "x", x)
    _fit_scale(ax, "y", y)
    repeats = pd.Series(x).groupby([x, y])
    shift, scale = (repeats.cumcount() - (repeats.transform("size") - 1) / 2).to_numpy(), ax.xaxis.get_transform()
    spread = scale.inverted().transform(scale.transform(x) + 0.018 * np.ptp(scale.transform(x)) * shift)
    _draw_samples(ax, spread, y, result["samples"], palette)
    for k, name in enumerate(names):
        rows = result["transitions"][result["transitions"]["along"] == name]
        spans = {"xerr" if k == 0 else "yerr": np.abs(rows[["low", "high"]].to_numpy().T - rows["position"].to_numpy())}
        label = "boundary, 95% interval" if len(rows) and not ax.containers else None
        if len(rows):
            ax.errorbar(
                rows[columns[0]], rows[columns[1]], fmt="k.", elinewidth=0.7, ecolor="0.5", label=label, **spans
            )
    ax.set(xlabel=_axis_label(result, axes[0]), ylabel=_axis_label(result, axes[1]))


def _by_condition(ax: Axes, result: Mapping[str, Any], palette: Mapping[str, str]) -> None:
    samples, table = result["samples"], result["conditions"]
    order = samples.groupby("condition", observed=True)["p_cycle"]
    offsets = 0.6 * ((order.cumcount() + 0.5) / order.transform("size") - 0.5)
    x = table.index.get_indexer(samples["condition"]) + offsets.to_numpy()
    _draw_samples(ax, x, samples["p_cycle"].to_numpy(), samples.drop(columns="condition"), palette)
    labels = [
        f"{literal(name)}\n{row.n_cycle} of {row.n_samples} cycle"
        for name, row in zip(table.index, table.itertuples(), strict=True)
    ]
    ax.set_xticks(range(len(table)), labels)
    ax.set(ylabel="probability that the sample cycles", ylim=(-0.05, 1.05), xlim=(-0.6, len(table) - 0.4))
    if len(comparisons := result["comparisons"]) == 1:
        ax.set_title(f"Fisher's exact test over samples: p = {comparisons['p_value'].iloc[0]:.2g}", fontsize=10)


def draw_covariates(ax: Axes, result: Mapping[str, Any], palette: Mapping[str, str], axes: list[int]) -> None:
    if len(axes) == 2:
        _across_two(ax, result, palette, axes)
    else:
        (_along_one if axes else _by_condition)(ax, result, palette)
    if axes and result["transitions"].empty:
        ax.set_title("no transition", fontsize=10)
    ax.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
