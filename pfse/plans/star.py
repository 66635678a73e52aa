"""The star model: each step of a planbase, joined to all that is known about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from pfse.arrays import Bools, Codes, Ints
from pfse.plans.columns import EMPTY, Column, find_parts, tally
from pfse.plans.dimension import Dimension
from pfse.plans.planbase import Example, Planbase

#: Work on this many plans at a time stays in the processor's cache, so its time grows with the plans alone.
BLOCK = 2**15


@dataclass(frozen=True)
class Star:
    """Some plans of `planbase`. Plan p is its `plans[p]`, and step i has row `rows[i]` of `columns`.

    `key` is the attribute that holds the items themselves. Those in `own` come from the planbase and the
    others from the items, and `of_legs` are empty on a plan's last step. With no `own` there is a row for
    each item, not each step, so that the work on attributes does not grow with the plans.
    """

    planbase: Planbase
    plans: Ints
    starts: Ints
    rows: Codes
    columns: dict[str, Column]
    key: str
    own: frozenset[str]
    of_legs: frozenset[str]
    _finer: dict[tuple[str, str], bool] = field(default_factory=dict, init=False)

    @classmethod
    def join(cls, planbase: Planbase, dimension: Dimension | None) -> Self:
        items = planbase.items
        key = "item" if dimension is None else dimension.key
        columns = {key: Column(items.values, np.arange(len(items.values), dtype=np.int32))}
        if dimension is not None:
            columns |= {name: dimension.look_up(name, items.values) for name in dimension.attributes}
        rows = items.codes
        names = {name: f"{name} (own)" if name in columns else name for name in planbase.attributes}
        if names:
            rows = np.arange(len(items), dtype=np.int32)
            columns = {name: column.take(items.codes) for name, column in columns.items()}
            columns |= {names[name]: column for name, column in planbase.attributes.items()}
        own, of_legs = frozenset(names.values()), frozenset(names[name] for name in planbase.of_legs)
        return cls(planbase, np.arange(len(planbase)), planbase.starts, rows, columns, key, own, of_legs)

    @cached_property
    def weights(self) -> Ints:
        """How many steps each row has."""
        return tally(self.rows, len(self.columns[self.key]))

    @cached_property
    def distinct(self) -> dict[str, int]:
        """How many values of each attribute occur."""
        return {name: len(column.take(self.weights > 0).used()) for name, column in self.columns.items()}

    def __len__(self) -> int:
        return len(self.plans)

    def parts(self, attribute: str) -> tuple[str, ...]:
        return find_parts(attribute, self.columns)

    def select(self, plans: Ints) -> "Star":
        """The partition that holds `plans`, which are in rising order."""
        chosen = np.zeros(len(self), np.bool_)
        chosen[plans] = True
        lengths = np.diff(self.starts)
        return self._keep(self.plans[plans], lengths[plans], np.repeat(chosen, lengths), self.of_legs)

    def legs(self) -> "Star":
        """The same plans with a step for each leg, which stands at the item that the leg leaves."""
        return self._keep(self.plans, np.diff(self.starts) - 1, self.continues(), frozenset())

    def _keep(self, plans: Ints, lengths: Ints, steps: Bools, of_legs: frozenset[str]) -> "Star":
        starts = np.append(0, np.cumsum(lengths))
        return replace(self, plans=plans, starts=starts, rows=self.rows[steps], of_legs=of_legs)

    def continues(self) -> Bools:
        """For each step, whether its plan has a next one."""
        more = np.ones(self.starts[-1], np.bool_)
        more[self.starts[1:] - 1] = False
        return more

    def is_finer(self, fine: str, coarse: str) -> bool:
        """Whether steps that are equal in `fine` are always equal in `coarse`, as with state and region."""
        if (fine, coarse) not in self._finer:
            lower, upper = self.columns[fine].codes, self.columns[coarse].codes
            known = (lower != EMPTY) & (upper != EMPTY) & (self.weights > 0)
            lower, upper = lower[known], upper[known]
            parents = np.empty(len(self.columns[fine].values), np.int32)
            parents[lower] = upper
            self._finer[fine, coarse] = bool((parents[lower] == upper).all())
        return self._finer[fine, coarse]

    def examples(self, plans: Ints, steps: Ints | None = None) -> tuple[Example, ...]:
        """A few of `plans`, each with the move that leaves its step of `steps`."""
        # Looking no further keeps this quick where all plans are alike.
        plans = plans[:60]
        places = [None] * len(plans) if steps is None else (steps[:60] - self.starts[plans]).tolist()
        found: list[Example] = []
        for plan, place in zip(self.plans[plans].tolist(), places, strict=True):
            example = self.planbase.example(plan, place)
            if all(example.plan != other.plan and example.items != other.items for other in found):
                found.append(example)
                if len(found) == 3:
                    break
        return tuple(found)
