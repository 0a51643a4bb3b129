"""The four regimes of cells."""

REGIMES = ("cycle", "point", "transient", "undetermined")
CYCLE, POINT, TRANSIENT, UNDETERMINED = range(4)
FEWEST_CELLS = 20


def number_names(regimes: list[str]) -> list[str]:
    """`cycle 1`, `cycle 2`, `point 1` and so on."""
    return [f"{regime} {regimes[: k + 1].count(regime)}" for k, regime in enumerate(regimes)]
