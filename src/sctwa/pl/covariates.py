"""The regimes of samples along their covariates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sctwa.pl.drawing import literal

MARKERS, LINES = "os^DvP", ("-", "--", ":", "-.")


def _fit_scale(ax: Axes, which: str, values: np.ndarray) -> None:
    """Doses that span decades get a logarithmic axis, with room for zero."""
    positive = np.unique(values[values > 0])
    if (
        values.min() >= 0
        and 2 < len(positive) <= 30
        and positive[-1] > 30 * positive[0]
        and np.median(positive) < positive[-1] / 4
    ):
        getattr(ax, f"set_{which}scale")("symlog", linthresh=positive[0], linscale=0.5)


def _axis_label(result: Mapping[str, Any], axis: int) -> str:
    name, unit = result["params"]["along"][axis], result["units"][axis]
    return literal(f"{name} ({unit})" if unit else name)


def _height(result: Mapping[str, Any]) -> tuple[str, str]:
    """The column of the samples that is drawn upwards, and its label. Stored results may have no fractions."""
    if "cycling_fraction" in result["samples"]:
        return "cycling_fraction", "share of cells that cycle"
    return "p_cycle", "probability of cycling"


def _limits(heights: pd.Series) -> np.ndarray:
    return np.array([-0.05, 1.15]) * (heights.max() if heights.max() > 0 else 1)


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
    column, label = _height(result)
    curves = result.get("curves", pd.DataFrame())
    for k, (_, own) in enumerate(curves.groupby(curves.get("condition", np.zeros(len(curves))), sort=False)):
        ax.fill_between(own["position"], own["low"], own["high"], color=palette["cycle"], alpha=0.15, lw=0)
        ax.plot(own["position"], own["cycling_fraction"], color=palette["cycle"], ls=LINES[k % len(LINES)], lw=1)
    for k, row in enumerate(result.get("half_maximal", pd.DataFrame()).to_dict("records")):
        span = np.clip([row["low"], row["position"], row["high"]], values.min(), values.max())
        middle, name = (row["fraction_before"] + row["fraction_after"]) / 2, None if k else "half-maximal"
        ax.errorbar(span[1], middle, xerr=np.diff(span)[:, None], fmt="kD", ms=4, capsize=2, lw=1, label=name, zorder=4)
    _draw_samples(ax, values, samples[column].fillna(0).to_numpy(), samples, palette)
    for k, row in enumerate(transitions.to_dict("records")):
        ax.axvspan(row["low"], row["high"], color="0.5", alpha=0.15, lw=0, label=None if k else "95% interval")
        ax.axvline(row["position"], color="0.2", linewidth=1)
        first, here, last = ax.xaxis.get_transform().transform([values.min(), row["position"], values.max()])
        side = "left" if here - first < 0.6 * (last - first) else "right"
        whose = f"{literal(row['condition'])}: " if "condition" in row else ""
        text = f" {whose}{row['before']} → {row['after']} at {row['position']:.3g} "
        ax.text(row["position"], 0.93 - 0.07 * k, text, fontsize=8, ha=side, transform=ax.get_xaxis_transform())
    ax.set(xlabel=_axis_label(result, 0), ylabel=label, ylim=_limits(samples[column]))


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
    column, label = _height(result)
    order = samples.groupby("condition", observed=True)[column]
    offsets = 0.6 * ((order.cumcount() + 0.5) / order.transform("size") - 0.5)
    x = table.index.get_indexer(samples["condition"]) + offsets.to_numpy()
    _draw_samples(ax, x, samples[column].fillna(0).to_numpy(), samples.drop(columns="condition"), palette)
    labels = [
        f"{literal(name)}\n{row.n_cycle} of {row.n_samples} cycle"
        for name, row in zip(table.index, table.itertuples(), strict=True)
    ]
    ax.set_xticks(range(len(table)), labels)
    ax.set(ylabel=label, ylim=_limits(samples[column]), xlim=(-0.6, len(table) - 0.4))
    if len(comparisons := result["comparisons"]) == 1:
        ax.set_title(f"samples as replicates: p = {comparisons['p_value'].iloc[0]:.2g}", fontsize=10)


def draw_covariates(ax: Axes, result: Mapping[str, Any], palette: Mapping[str, str], axes: list[int]) -> None:
    if len(axes) == 2:
        _across_two(ax, result, palette, axes)
    else:
        (_along_one if axes else _by_condition)(ax, result, palette)
    if axes and result["transitions"].empty:
        ax.set_title("no transition", fontsize=10)
    ax.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
