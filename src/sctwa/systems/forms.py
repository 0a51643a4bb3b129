"""Right-hand sides as functions of states and parameter values: from equations, or from Python."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import sympy

from sctwa._core.tape import Tape, evaluate, evaluate_one
from sctwa.systems.parsing import parse
from sctwa.systems.recording import record


class SymbolicForm:
    """Parameter values are an argument, so one form serves them all."""

    def __init__(self, equations: tuple[str, ...], variables: tuple[str, ...], parameters: tuple[str, ...]) -> None:
        self._states = sympy.symbols(f"x:{len(variables)}", real=True)
        self._parameters = sympy.symbols(f"p:{len(parameters)}", real=True) if parameters else ()
        symbols = dict(zip(variables + parameters, self._states + self._parameters, strict=True))
        self._expressions = [parse(equation, symbols) for equation in equations]
        self.tape = record(self._expressions, self._states, self._parameters)

    @cached_property
    def _jacobian_tape(self) -> Tape:
        entries = [e.diff(state) if e.has_free(state) else 0 for e in self._expressions for state in self._states]
        return record(entries, self._states, self._parameters)

    def rate(self, state: np.ndarray, time: float, values: np.ndarray) -> np.ndarray:
        """For one state at a time, with the arguments that `odeint` passes."""
        return evaluate_one(state, values, *self.tape)

    def field(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        return evaluate(self.tape, states, values)

    def jacobian(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Flattened by rows."""
        return evaluate(self._jacobian_tape, states, values)


symbolic_form = lru_cache(maxsize=128)(SymbolicForm)


class FunctionForm:
    """A Python function of one state and keyword parameters. Its Jacobian is by central differences."""

    tape = None

    def __init__(self, function: Callable[..., Sequence[float]], parameters: tuple[str, ...], box: np.ndarray):
        self._function, self._parameters, self._box = function, parameters, box
        self._steps = 1e-6 * np.ptp(box, axis=0)

    def rate(self, state: np.ndarray, time: float, values: np.ndarray) -> np.ndarray:
        try:
            rate = np.asarray(self._function(state.copy(), **dict(zip(self._parameters, values, strict=True))), float)
        except (ValueError, ArithmeticError):
            if np.all((self._box[0] < state) & (state < self._box[1])):
                raise
            return np.full(len(state), np.nan)  # solvers stray beyond the bounds, where `math.log` need not work
        if rate.shape != state.shape:
            raise ValueError(
                f"The function returned shape {rate.shape} for {len(state)} variables. "
                "Return one number for each entry of `bounds`, in that order."
            )
        return rate

    def field(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        flat = states.reshape(-1, states.shape[-1])
        return np.array([self.rate(state, 0.0, values) for state in flat]).reshape(states.shape)

    def jacobian(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        ahead, behind = (self.field(states[..., None, :] + s * np.diag(self._steps), values) for s in (1, -1))
        return (ahead - behind).swapaxes(-1, -2) / (2 * self._steps)
