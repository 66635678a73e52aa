"""Whether two chains are forms of one fault.

Sources name one fault differently: one has seen only a piece so far, another has a step twice, and a third
has two steps in the same second. All these agree on the order of the types that they share, and none has a
step where another has a different one.
"""

from typing import NamedTuple

from stream_app.model.acceptances import TypeChain, TypePair, links_of
from stream_app.model.summaries import ChainFigures


class Form(NamedTuple):
    """A chain as an alert names it. Each group in `together` shares a timestamp."""

    episode: TypeChain
    together: tuple[TypeChain, ...] = ()

    @classmethod
    def of(cls, finding: ChainFigures) -> "Form":
        return cls(finding.episode, finding.together)

    @property
    def size(self) -> int:
        return len(set(self.episode))

    def links(self) -> frozenset[TypePair]:
        """Its ordered pairs. Types that come together do so in both orders."""
        return links_of(self.episode).union(*(links_of(group[::-1]) for group in self.together))

    def matches(self, other: "Form") -> bool:
        """Whether the links in common cover all the types of one, or most of the types of both.

        A → B → C matches A → C and B → C → D. It does not match C → B → A, nor X → A → B → Y, with which it
        has one pair in common, as two faults among many will by chance. Nor does it match A → B → D, which
        ends in another way.
        """
        if len(set(self.episode) & set(other.episode)) < min(self.size, other.size, 2):
            return False
        shared = len({name for link in self.links() & other.links() for name in link})
        if shared == min(self.size, other.size):
            return True
        return 2 * shared > max(self.size, other.size) and not self._extras(other) & other._extras(self)

    def _extras(self, other: "Form") -> set[int]:
        """Where it has types that `other` lacks, each as the number of shared types before it."""
        names = list(dict.fromkeys(self.episode))
        shared = [name in other.episode for name in names]
        return {sum(shared[:place]) for place in range(len(names)) if not shared[place]}
