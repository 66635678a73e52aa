"""Whether two chains are forms of one fault.

Sources name one fault differently: one has seen only a piece so far, another has a step twice, and a third
has two steps in the same second. All these agree on the order of the types that they share, and none has a
step where another has a different one.
"""

from pfse.steps import Steps


def is_same_fault(one: Steps, other: Steps) -> bool:
    """Whether the ordered pairs that both have cover all the types of one, or most of the types of both.

    A → B → C is the same fault as A → C and as B → C → D. It is not the same as C → B → A, nor as A → B → D,
    which ends in another way. Nor is it X → A → B → Y: among many faults, two will share a pair by chance.
    """
    ours, theirs = one.types, other.types
    if len(ours & theirs) < min(len(ours), len(theirs), 2):
        return False
    shared = len({name for pair in one.pair_set() & other.pair_set() for name in pair})
    if shared == min(len(ours), len(theirs)):
        return True
    return 2 * shared > max(len(ours), len(theirs)) and not _extras(one, theirs) & _extras(other, ours)


def _extras(steps: Steps, others: frozenset[str]) -> set[int]:
    """Where a chain has types that are not among `others`. A place is how many shared types come before.

    For example, with the others A and B, the chain A → X → B has one at place 1.
    """
    shared = [name in others for name in dict.fromkeys(steps.episode)]
    return {sum(shared[:place]) for place in range(len(shared)) if not shared[place]}
