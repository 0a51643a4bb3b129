"""The ways of labelling a system, as functions of its parameters that can be sent to a worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sctwa._boundary.evaluation import Scored
from sctwa._core.attractors.kinds import KINDS
from sctwa._morse.classes import class_name, reduced
from sctwa._morse.comparison import Footprint, as_graph, continues
from sctwa._morse.equations import Problem
from sctwa._morse.limits import checked_shape
from sctwa.systems.census import take_census
from sctwa.systems.system import System

OPTIONS: dict[str, dict[str, Any]] = {
    "regime": {"n_starts": 48},
    "classifier": {"resolution": 64, "weights": None},
    "morse_graph": {"resolution": 256, "prune": True, "tau": None},
}
# What each kind of label looks like, since a function may return labels of its own in place of systems.
REGIMES = rf"((period-\d+ )?({'|'.join(KINDS)}|transient|undetermined)\+?)+"
PATTERNS = {"regime": REGIMES, "classifier": REGIMES, "morse_graph": r"\d+ sets?(:( \d+→\d+)+)?"}
HALVINGS = 7  # of the step between two points whose sets do not overlap


@dataclass(frozen=True)
class Labeller:
    """`source` is a system, or a function that gives a label or a system. `label` says how a system is labelled."""

    source: System | Callable[..., Any]
    label: str | Callable[[System], Any]
    options: Mapping[str, Any]
    seed: int

    @classmethod
    def of(
        cls, source: Any, label: Any, options: Mapping[str, Any], axes: Mapping[str, np.ndarray], seed: int
    ) -> "Labeller":
        """Refuses what would fail at every point."""
        if not callable(source):
            raise TypeError(
                f"Expected a System, or a function from keyword parameters to a label, not {type(source).__name__}."
            )
        if not callable(label) and label not in OPTIONS:
            raise ValueError(f"Unknown label {label!r}. Pass one of {list(OPTIONS)}, or a function of a System.")
        defaults = {} if callable(label) else OPTIONS[label]
        if unknown := [name for name in options if name not in defaults]:
            raise ValueError(f"label={label!r} has no option {unknown}. It has {list(defaults)}.")
        options = {**defaults, **options}
        if isinstance(source, System):
            first = source.with_params(**{name: values[0] for name, values in axes.items()})
            if label == "morse_graph":
                checked_shape(options["resolution"], len(first.variables))
            elif label == "classifier":
                first.lattice(8)
        return cls(source, label, options, seed)

    @property
    def identity(self) -> tuple:
        return self.source, self.label, tuple(sorted((name, str(value)) for name, value in self.options.items()))

    def _given(self, parameters: Mapping[str, float]) -> Any:
        return (self.source.with_params if isinstance(self.source, System) else self.source)(**parameters)

    def decompose(self, parameters: Mapping[str, float], system: System | None = None) -> Any:
        problem = Problem.of(system or self._given(parameters), self.options["resolution"], self.options["tau"])
        return problem.decompose(prune=self.options["prune"])

    def __call__(self, /, **parameters: float) -> Any:
        if not isinstance(system := self._given(parameters), System):
            return system
        if callable(self.label):
            return self.label(system)
        if self.label == "regime":
            return take_census(system, self.options["n_starts"], np.random.default_rng(self.seed)).regime_with_turns
        if self.label == "morse_graph":
            return class_name(self.decompose(parameters, system).leads)
        from sctwa.model.fields import classify_fields  # torch is slow to import, and few sweeps need it

        row = classify_fields(
            system.lattice(self.options["resolution"]), weights=self.options["weights"], device="cpu"
        ).iloc[0]
        return Scored(row["regime"], float(row["confidence"]))


@dataclass(frozen=True)
class Continuation:
    """Whether the Morse graph at one set of parameters continues into that at another."""

    labeller: Labeller
    _recent: dict[tuple, tuple[Footprint, Any]] = field(default_factory=dict)

    def __reduce__(self) -> tuple:
        return Continuation, (self.labeller,)

    def _graph(self, parameters: Mapping[str, float]) -> tuple[Footprint, Any]:
        if (known := self._recent.get(key := tuple(parameters.values()))) is None:
            found = self.labeller.decompose(parameters)
            boxes = found.graph.boxes[np.concatenate([np.empty(0, int), *found.sets])]
            footprint = Footprint.of(found.graph.grid, boxes, np.array([len(own) for own in found.sets], int))
            if len(self._recent) > 2 * HALVINGS:
                self._recent.clear()
            known = self._recent[key] = footprint, as_graph(range(len(found.sets)), reduced(found.leads).tolist())
        return known

    def __call__(self, first: Mapping[str, float], second: Mapping[str, float], halvings: int = HALVINGS) -> bool:
        """A small set can move clear of itself in one step of the grid, so the step is halved until it does not."""
        (here, graph), (there, other) = self._graph(first), self._graph(second)
        if continues(graph, other, here.clutching(there).tolist()):
            return True
        if halvings == 0 or (len(graph), len(graph.edges)) != (len(other), len(other.edges)):
            return False
        middle = {name: (value + second[name]) / 2 for name, value in first.items()}
        return self(first, middle, halvings - 1) and self(middle, second, halvings - 1)
