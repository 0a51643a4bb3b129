"""The Jacobian of a tape, as another tape. The chain rule on its steps is far quicker than sympy's on formulas."""

import numpy as np

from sctwa._core import tape as op
from sctwa._core.tape import Tape

NUMBERS = (0.0, 1.0, 0.5)  # that the rules use


class _Writer:
    """Steps that are added to a tape, whose constants now end with `NUMBERS`."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.zero, self.one, self.half = range(first - len(NUMBERS), first)
        self.steps: dict[tuple[int, int, int], int] = {}

    def __call__(self, operation: int, a: int, b: int | None = None) -> int:
        if operation == op.MULTIPLY and b is not None and self.one in (a, b):
            return b if a == self.one else a
        return self.first + self.steps.setdefault((operation, a, a if b is None else b), len(self.steps))

    def negative(self, a: int) -> int:
        return self(op.SUBTRACT, self.zero, a)

    def inverse(self, a: int) -> int:
        return self(op.DIVIDE, self.one, a)

    def slope(self, operation: int, a: int, b: int, result: int, *, by_first: bool) -> int:
        """Of a step's result, by one of its arguments."""
        one, (own, other) = self.one, (a, b) if by_first else (b, a)
        match operation:
            case op.ADD | op.SUBTRACT:
                return one if by_first or operation == op.ADD else self.negative(one)
            case op.MULTIPLY | op.SQUARE:
                return other
            case op.DIVIDE:
                return self.inverse(b) if by_first else self.negative(self(op.DIVIDE, result, b))
            case op.FIXED_POWER | op.POWER if by_first:
                return self(op.MULTIPLY, b, self(operation, a, self(op.SUBTRACT, b, one)))
            case op.POWER | op.FIXED_POWER:
                return self(op.MULTIPLY, result, self(op.LOG, a))
            case op.MIN | op.MAX:
                lead = self(op.SUBTRACT, own, other) if operation == op.MAX else self(op.SUBTRACT, other, own)
                return self(op.MULTIPLY, self.half, self(op.ADD, one, self(op.SIGN, lead)))
            case op.ATAN2:
                squares = self(op.ADD, self(op.SQUARE, a), self(op.SQUARE, b))
                return self(op.DIVIDE, b if by_first else self.negative(a), squares)
            case op.EXP:
                return result
            case op.LOG:
                return self.inverse(a)
            case op.SQRT:
                return self(op.DIVIDE, self.half, result)
            case op.COS:
                return self.negative(self(op.SIN, a))
            case op.TAN | op.TANH:
                return self(op.ADD if operation == op.TAN else op.SUBTRACT, one, self(op.SQUARE, result))
            case op.ASIN | op.ACOS:
                rising = self.inverse(self(op.SQRT, self(op.SUBTRACT, one, self(op.SQUARE, a))))
                return rising if operation == op.ASIN else self.negative(rising)
            case op.ATAN:
                return self.inverse(self(op.ADD, one, self(op.SQUARE, a)))
        return self({op.ABS: op.SIGN, op.SIN: op.COS, op.SINH: op.COSH, op.COSH: op.SINH}[operation], a)


def jacobian_tape(tape: Tape, variables: int, parameters: int) -> Tape:
    """Its outputs are the derivatives of each output by each variable, by rows."""
    inputs = variables + parameters + len(tape.constants)
    write, places = _Writer(inputs + len(NUMBERS)), list(range(inputs))
    gradients: list[dict[int, int]] = [{k: write.one} if k < variables else {} for k in range(inputs)]
    for operation, a, b in tape.steps.tolist():
        result = write(operation, places[a], places[b])
        gradient: dict[int, int] = {}
        for argument, by_first in ((a, True), (b, False))[: 2 if operation < op.EXP else 1]:
            if gradients[argument] and operation != op.SIGN:
                slope = write.slope(operation, places[a], places[b], result, by_first=by_first)
                for k, inner in gradients[argument].items():
                    term = write(op.MULTIPLY, slope, inner)
                    gradient[k] = write(op.ADD, gradient[k], term) if k in gradient else term
        places.append(result)
        gradients.append(gradient)
    outputs = [gradients[output].get(k, write.zero) for output in tape.outputs.tolist() for k in range(variables)]
    steps = np.array(list(write.steps), np.uint32).reshape(-1, 3)
    return Tape(steps, np.append(tape.constants, NUMBERS), np.array(outputs, np.uint32))
