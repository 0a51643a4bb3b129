"""Names for things of which there may be several."""

from collections import Counter
from collections.abc import Iterable


def number_names(kinds: Iterable[str]) -> list[str]:
    """`cycle 1`, `cycle 2`, `point 1` and so on."""
    seen: Counter[str] = Counter()
    names = []
    for kind in kinds:
        seen[kind] += 1
        names.append(f"{kind} {seen[kind]}")
    return names
