"""The four regimes of cells."""

REGIMES = ("cycle", "point", "transient", "undetermined")
CYCLE, POINT, TRANSIENT, UNDETERMINED = range(4)
