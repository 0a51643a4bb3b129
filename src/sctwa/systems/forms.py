"""Right-hand sides as functions of states and parameter values: from equations, or from Python."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import sympy
from numba import njit

from sctwa.systems.parsing import parse


class SymbolicForm:
    """Each function is built when first used, and takes parameter values as an argument."""

    def __init__(self, equations: tuple[str, ...], variables: tuple[str, ...], parameters: tuple[str, ...]) -> None:
        # Generated code sees only these symbols, never a user's names.
        self.states = sympy.symbols(f"x:{len(variables)}", real=True)
        self.parameters = sympy.symbols(f"p:{len(parameters)}", real=True) if parameters else ()
        symbols = dict(zip(variables + parameters, self.states + self.parameters, strict=True))
        self.expressions = [parse(equation, symbols) for equation in equations]

    def _vectorised(self, expressions: Sequence[sympy.Expr]) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        function = sympy.lambdify([self.states, self.parameters], list(expressions), "numpy", cse=True)

        def evaluate(states: np.ndarray, values: np.ndarray) -> np.ndarray:
            out = np.empty((*states.shape[:-1], len(expressions)))
            for k, column in enumerate(function(np.moveaxis(states, -1, 0), values)):
                out[..., k] = column
            return out

        return evaluate

    @cached_property
    def field(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        return self._vectorised(self.expressions)

    @cached_property
    def jacobian(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Flattened by rows."""
        return self._vectorised([e.diff(state) for e in self.expressions for state in self.states])

    @cached_property
    def rate(self) -> Callable[[np.ndarray, float, np.ndarray], np.ndarray]:
        """Compiled, for one state at a time, with the arguments that `odeint` passes."""
        shared, results = sympy.cse(self.expressions, sympy.numbered_symbols("c"))
        lines = [
            "def rate(x, time, p):",
            *(f"{symbol} = x[{k}]" for k, symbol in enumerate(self.states)),
            *(f"{symbol} = p[{k}]" for k, symbol in enumerate(self.parameters)),
            *(f"{symbol} = {sympy.pycode(value)}" for symbol, value in shared),
            f"out = np.empty({len(results)})",
            *(f"out[{k}] = {sympy.pycode(result)}" for k, result in enumerate(results)),
            "return out",
        ]
        namespace: dict = {"math": math, "np": np}
        exec("\n    ".join(lines), namespace)
        raw = njit(error_model="numpy")(namespace["rate"])

        @njit
        def rate(state: np.ndarray, time: float, values: np.ndarray) -> np.ndarray:
            # A solver overshoots zero by a rounding error, where roots and fractional powers are undefined.
            out = raw(state, time, values)
            for value in out:
                if math.isnan(value):
                    return raw(np.maximum(state, 0.0), time, values)
            return out

        return rate


symbolic_form = lru_cache(maxsize=128)(SymbolicForm)


class FunctionForm:
    """A Python function of one state and keyword parameters. Its Jacobian is by central differences."""

    def __init__(self, function: Callable[..., Sequence[float]], parameters: tuple[str, ...], widths: np.ndarray):
        self._function, self._parameters, self._steps = function, parameters, 1e-6 * widths

    def rate(self, state: np.ndarray, time: float, values: np.ndarray) -> np.ndarray:
        rate = np.asarray(self._function(state.copy(), **dict(zip(self._parameters, values, strict=True))), float)
        if rate.shape != state.shape:
            raise ValueError(
                f"The function returned shape {rate.shape} for {len(state)} variables. "
                "Return one number for each entry of `bounds`, in that order."
            )
        return rate

    def field(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(self.rate, -1, states, 0.0, values)

    def jacobian(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        ahead, behind = (self.field(states[..., None, :] + s * np.diag(self._steps), values) for s in (1, -1))
        return (ahead - behind).swapaxes(-1, -2) / (2 * self._steps)
