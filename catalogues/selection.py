"""Cuts on a catalogue, written as expressions. They are interpreted, and never run as Python."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from radshear.catalogues.errors import InputError

LONGEST = 1000
"""Characters in an expression."""
OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.float_power},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.USub: np.negative},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": np.abs, "sqrt": np.sqrt, "log10": np.log10}
EXAMPLE = "Write a condition such as 'snr > 10 and 0.5 < hlr < 2'."


def evaluate(expression: str, column: Callable[[str], np.ndarray]) -> np.ndarray:
    """Which rows pass. `column` gives a column by its name. &, | and ~ are read as and, or and not."""

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=str() | int() | float()):
                return node.value
            case ast.Name():
                return column(node.id)
            case ast.UnaryOp():
                return OPERATORS[type(node.op)](value(node.operand))
            case ast.BinOp():
                return OPERATORS[type(node.op)](value(node.left), value(node.right))
            case ast.BoolOp():
                return reduce(OPERATORS[type(node.op)], map(value, node.values))
            case ast.Compare():
                sides = [value(side) for side in (node.left, *node.comparators)]
                tests = (OPERATORS[type(test)](*sides[place : place + 2]) for place, test in enumerate(node.ops))
                return reduce(np.logical_and, tests)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                return FUNCTIONS[name](value(argument))
        raise SyntaxError

    if len(expression) > LONGEST:
        raise InputError(f"--select has {len(expression)} characters, over the limit of {LONGEST}. Shorten it.")
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(value(ast.parse(_in_words(expression).strip(), mode="eval").body))
    except InputError:
        raise
    except (SyntaxError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"--select {expression!r} is not understood. {EXAMPLE}") from None
    if result.dtype != bool or result.ndim != 1:
        raise InputError(f"--select {expression!r} is not true or false for each row. {EXAMPLE}")
    return result


def _in_words(expression: str) -> str:
    """Python would bind & tighter than a comparison. Quoted text is left alone."""
    words = {"&": " and ", "|": " or ", "~": " not "}
    return re.sub(r"""'[^']*'|"[^"]*"|&&?|\|\|?|~""", lambda match: words.get(match[0][0], match[0]), expression)
