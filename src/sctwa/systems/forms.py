"""Right-hand sides as functions of states and parameter values: from equations, or from Python."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import sympy

from sctwa._core.derivatives import jacobian_tape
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
        return jacobian_tape(self.tape, len(self._states), len(self._parameters))

    @cached_property
    def _frequency_tape(self) -> Tape | None:
        time, expressions = self._states[-1], sympy.Tuple(*self._expressions)
        slopes = {wave: wave.args[0].diff(time) for wave in expressions.atoms(sympy.sin, sympy.cos, sympy.tan)}
        steady = {wave: slope for wave, slope in slopes.items() if slope != 0 and not slope.has(*self._states)}
        if expressions.xreplace({wave: sympy.Dummy() for wave in steady}).has(time):
            return None
        return record(list(steady.values()), (), self._parameters)

    def frequencies(self, values: np.ndarray) -> np.ndarray | None:
        """Of the waves through which the last variable comes in. None if it also comes in otherwise."""
        return None if self._frequency_tape is None else evaluate_one(np.empty(0), values, *self._frequency_tape)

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
    """A Python function of one state and keyword parameters. Its Jacobian is by central differences.

    It is asked about `periodic` variables only within the box. If it is `discrete`, it may give them at any turn.
    """

    tape = None

    def __init__(
        self,
        function: Callable[..., Sequence[float]],
        parameters: tuple[str, ...],
        box: np.ndarray,
        periodic: tuple[int, ...] = (),
        *,
        discrete: bool = False,
    ) -> None:
        self._function, self._parameters, self._box = function, parameters, box
        self._widths = np.ptp(box, axis=0)
        self._steps, self._periodic, self._discrete = 1e-6 * self._widths, list(periodic), discrete

    def frequencies(self, values: np.ndarray) -> None:
        """They cannot be read from a function."""

    def rate(self, state: np.ndarray, time: float, values: np.ndarray) -> np.ndarray:
        state = state.astype(float)
        for k in self._periodic:
            state[k] = self._box[0, k] + (state[k] - self._box[0, k]) % self._widths[k]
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
        changes = ahead - behind
        for k in self._periodic if self._discrete else ():
            changes[..., k] -= self._widths[k] * np.round(changes[..., k] / self._widths[k])
        return changes.swapaxes(-1, -2) / (2 * self._steps)
