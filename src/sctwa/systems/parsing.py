"""Text to sympy expressions. The text is read as a tree and never executed."""

import ast
import operator
import re
from collections.abc import Callable, Mapping

import sympy

NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
FUNCTIONS: dict[str, Callable[..., sympy.Expr]] = {
    **{
        name: getattr(sympy, name)
        for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh")
    },
    "ln": sympy.log,
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
    "sign": sympy.sign,
}


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    # Exact arithmetic on a tower of integers would never finish.
    return sympy.Float(float(base) ** float(exponent)) if base.is_number and exponent.is_number else base**exponent


OPERATORS: dict[type, Callable[..., sympy.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def parse(text: str, symbols: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """Read arithmetic on numbers, these symbols, `pi` and `FUNCTIONS`. Both `**` and `^` are powers."""
    known = {"pi": sympy.pi, **symbols}
    names = NAME.findall(text)

    def build(node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=int() | float() as value):
                return sympy.Integer(value) if isinstance(value, int) else sympy.Float(repr(value), 17)
            case ast.Name(id=alias):
                if (name := names[int(alias[1:])]) not in known:
                    raise ValueError(
                        f"{name!r} in {text!r} is neither a variable nor a parameter. "
                        f"Give it an equation, or a value: params={{{name!r}: 1.0}}."
                    )
                return known[name]
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return OPERATORS[type(op)](build(left), build(right))
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](build(operand))
            case ast.Call(func=ast.Name(id=alias), args=args, keywords=[]) if names[int(alias[1:])] in FUNCTIONS:
                return FUNCTIONS[names[int(alias[1:])]](*map(build, args))
        raise SyntaxError

    # Aliases let a parameter be called `lambda`.
    aliased = NAME.sub(lambda found: f"n{names.index(found[0])}", text).replace("^", "**").replace("−", "-")
    try:
        expression = build(ast.parse(" ".join(aliased.split()), mode="eval").body)
    except (SyntaxError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"Cannot read {text!r}. Use real numbers, names, + - * / ** and the functions "
            f"{', '.join(FUNCTIONS)}, and write products out, as in '2*x'."
        ) from error
    if expression.has(sympy.I, sympy.zoo, sympy.oo, -sympy.oo, sympy.nan):
        raise ValueError(f"{text!r} is not a finite real number. Look for a division by zero or a negative root.")
    return expression
