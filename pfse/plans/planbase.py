"""A set of plans, as columns: step 1 of Algorithm 3.1.

Plans from a table are sorted by id and their steps by number, so the order of the rows changes nothing.
A plan of n legs has n + 1 steps. A leg's own attributes are kept on the step that it leaves.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from pfse.arrays import Ints
from pfse.frames import Frame, as_columns
from pfse.plans.columns import EMPTY, Column, PlanError, cut_column, encode

ColumnTable = Mapping[str, Iterable[Any]] | Frame

#: The most steps of a plan that an example shows.
SHOWN_STEPS = 20


class Example(NamedTuple):
    """A plan's id, its number of steps, and its items: all, or the part that matters of a long plan.

    In the example of a rule, `move` has the items of an x and a y for which it holds.
    """

    plan: str
    steps: int
    items: tuple[str, ...]
    move: tuple[str, ...] = ()


class Planbase:
    """Plans given as lists of items, or as a dict of such lists by id. Without ids they count from 1.

    Plan p has the steps `starts[p]` to `starts[p + 1]` of `items` and of each of `attributes`. Those named in
    `of_legs` describe the leg that leaves a step.
    """

    ids: Sequence[Any]
    starts: Ints
    items: Column
    attributes: dict[str, Column]
    of_legs: frozenset[str] = frozenset()

    def __init__(self, plans: Iterable[Sequence[Any]] | Mapping[Any, Sequence[Any]]) -> None:
        lists = list(plans.values() if isinstance(plans, Mapping) else plans)
        if not lists:
            raise PlanError("there are no plans")
        if str in set(map(type, lists)):
            raise PlanError("a plan is a list of items, not one text")
        self.ids = list(plans) if isinstance(plans, Mapping) else range(1, len(lists) + 1)
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        self.starts = np.append(0, np.cumsum(lengths))
        self.items = Column(*encode(chain.from_iterable(lists)))
        self.attributes = {}
        if not lengths.all():
            raise PlanError("a plan has no steps", [lengths.argmin()])
        if self.items.codes.min() == EMPTY:
            plan = np.searchsorted(self.starts, self.items.codes.argmin(), side="right") - 1
            raise PlanError("a step of a plan is empty", [plan])

    @classmethod
    def from_columns(
        cls, ids: Sequence[Any], starts: Ints, items: Column, attributes: Mapping[str, Column] | None = None
    ) -> Self:
        """Wrap columns that already keep the rules above, without checking or copying them."""
        planbase = cls.__new__(cls)
        planbase.ids, planbase.starts, planbase.items = ids, starts, items
        planbase.attributes = dict(attributes or {})
        return planbase

    @classmethod
    def from_steps(
        cls, table: ColumnTable, plan: str = "plan", step: str = "step", item: str = "item"
    ) -> Self:
        """Plans from a dict of columns or a data frame, a step a row. Other columns describe the step."""
        ids, starts, rows, columns = _arrange(table, plan, step, [item])
        items = columns.pop(item).take(rows)
        return cls.from_columns(ids, starts, items, {name: c.take(rows) for name, c in columns.items()})

    @classmethod
    def from_legs(
        cls, table: ColumnTable, plan: str = "plan", step: str = "step", from_: str = "from", to: str = "to"
    ) -> Self:
        """Plans from a table like the paper's Table 1, a leg a row. Other columns describe the leg."""
        ids, starts, rows, columns = _arrange(table, plan, step, [from_, to])
        leaving, reaching = columns.pop(from_).take(rows), columns.pop(to).take(rows)
        names, codes = encode([*leaving.values, *reaching.values])
        left, reached = codes[leaving.codes], codes[len(leaving.values) + reaching.codes]
        broken = left[1:] != reached[:-1]
        broken[starts[1:-1] - 1] = False
        if broken.any():
            leg = int(broken.argmax())
            raise PlanError(
                f"plan {ids[np.searchsorted(starts, leg, side='right') - 1]} is broken: a leg ends at "
                f"{names[reached[leg]]!r} but the next starts at {names[left[leg + 1]]!r}",
                rows[leg : leg + 2],
            )
        ends = starts[1:]
        planbase = cls.from_columns(
            ids,
            starts + np.arange(len(starts)),
            Column(names, np.insert(left, ends, reached[ends - 1])),
            {n: Column(c.values, np.insert(c.codes[rows], ends, EMPTY), c.order) for n, c in columns.items()},
        )
        planbase.of_legs = frozenset(columns)
        return planbase

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, plan: int) -> list[str]:
        start, stop = self.starts[:-1][plan], self.starts[1:][plan]
        return [self.items.values[code] for code in self.items.codes[start:stop]]

    def cut(self, attribute: str, *scale: str | float) -> Self:
        """A copy with named classes in place of the numbers of one of the steps' or legs' own attributes."""
        planbase = copy.copy(self)
        planbase.attributes = cut_column(self.attributes, attribute, scale)
        return planbase

    def example(self, plan: int, place: int | None) -> Example:
        """A plan, with the move that leaves its step at `place`."""
        start, stop = self.starts[plan : plan + 2].tolist()
        skipped = 0 if place is None else max(0, place + 2 - SHOWN_STEPS)
        codes = self.items.codes[start + skipped : stop][:SHOWN_STEPS].tolist()
        items = tuple(self.items.values[code] for code in codes)
        move = () if place is None else items[place - skipped :][:2]
        return Example(str(self.ids[plan]), stop - start, items, move)


def _arrange(
    table: ColumnTable, plan: str, step: str, required: list[str]
) -> tuple[list[str], Ints, Ints, dict[str, Column]]:
    """The plans' ids, where each starts, the rows in order, and the columns other than `plan` and `step`."""
    columns = {str(name): Column.of(cells) for name, cells in as_columns(table, in_ticks=step).items()}
    if len({plan, step, *required}) < 2 + len(required):
        raise PlanError(f"the columns {', '.join([plan, step, *required])} must all differ")
    for name in (plan, step, *required):
        if name not in columns:
            raise PlanError(f"there is no column {name!r}; the columns are {', '.join(columns)}")
        if not len(columns[name]):
            raise PlanError("there are no plans")
        if columns[name].codes.min() == EMPTY:
            raise PlanError(f"{name} is empty", [columns[name].codes.argmin()])
    if len(set(map(len, columns.values()))) > 1:
        raise PlanError("the columns differ in length")
    plans, steps = columns.pop(plan), columns.pop(step)
    steps.numbers(f"{step} must number the steps")
    # Decimal, because a float cannot tell apart steps that are numbered by their time in nanoseconds.
    step_ranks = _ranks([Decimal(value) for value in steps.values])[steps.codes]
    by_id = _ranks(plans.values if plans.order is None else list(zip(plans.order, plans.values, strict=True)))
    plan_ranks = by_id[plans.codes]
    keys = plan_ranks * len(steps.values) + step_ranks
    rows = np.argsort(keys, kind="stable")
    if len(twice := np.flatnonzero(np.diff(keys[rows]) == 0)):
        row = rows[twice[0]]
        raise PlanError(
            f"plan {plans.values[plans.codes[row]]} has step {steps.values[steps.codes[row]]} twice",
            rows[twice[0] : twice[0] + 2],
        )
    ids = [plans.values[code] for code in np.argsort(by_id).tolist()]
    return ids, np.append(0, np.cumsum(np.bincount(plan_ranks))), rows, columns


def _ranks(values: Sequence[Any]) -> Ints:
    ranks = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return np.array([ranks[value] for value in values], np.int64)
