"""Operators compare an attribute's values on a step x and on the next step y."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from pfse.arrays import Bools, Codes
from pfse.plans.columns import Column, distinct_pairs, read_number


class Comparison(Protocol):
    """What mining needs of an operator. It is never given the code of an empty value."""

    name: str

    def applies(self, attribute: str, column: Column) -> bool: ...

    def holds(self, column: Column, x: Codes, y: Codes) -> Bools: ...

    def spell(self, x: str, y: str) -> str: ...


class Equality:
    def __init__(self, name: str, sign: str, equal: bool) -> None:
        self.name, self._sign, self._equal = name, sign, equal

    def applies(self, attribute: str, column: Column) -> bool:
        return True

    def holds(self, column: Column, x: Codes, y: Codes) -> Bools:
        held: Bools = x == y if self._equal else x != y
        return held

    def spell(self, x: str, y: str) -> str:
        return f"{x} {self._sign} {y}"


class Order:
    def __init__(self, name: str, sign: str, direction: int) -> None:
        self.name, self._sign, self._direction = name, sign, direction

    def applies(self, attribute: str, column: Column) -> bool:
        return column.order is not None

    def holds(self, column: Column, x: Codes, y: Codes) -> Bools:
        order = self._direction * column.numbers(f"{self.name} needs numbers")
        return order[x] < order[y]

    def spell(self, x: str, y: str) -> str:
        return f"{x} {self._sign} {y}"


class Operator:
    """An operator of your own: `Operator("climbs", "elevation", lambda x, y: y - x > 1000)`.

    `test` is given floats if all the attribute's values are numbers, and otherwise text. It is called for
    distinct pairs of values, not for each step, and never with an empty value.
    """

    def __init__(self, name: str, attribute: str, test: Callable[[Any, Any], object]) -> None:
        self.name, self.attribute, self._test = name, attribute, test

    def applies(self, attribute: str, column: Column) -> bool:
        return attribute.casefold() == self.attribute.casefold()

    def holds(self, column: Column, x: Codes, y: Codes) -> Bools:
        numbers = [read_number(value) for value in column.values]
        values = column.values if any(map(math.isnan, numbers)) else numbers
        ones, others, positions = distinct_pairs(x, y, len(values))
        pairs = zip(ones.tolist(), others.tolist(), strict=True)
        return np.array([bool(self._test(values[a], values[b])) for a, b in pairs], np.bool_)[positions]

    def spell(self, x: str, y: str) -> str:
        return f"{self.name}({x}, {y})"


EQUALS = Equality("equals", "=", True)
NOT_EQUALS = Equality("not-equals", "≠", False)
BUILT_IN: tuple[Comparison, ...] = (
    EQUALS,
    NOT_EQUALS,
    Order("less-than", "<", 1),
    Order("greater-than", ">", -1),
)
