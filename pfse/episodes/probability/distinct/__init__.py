"""The distinct count: the most occurrences that share no event. From the outside in:

| Module | Job |
| --- | --- |
| `tail` | Adds up the counts of one episode's segments. |
| `automaton`, `sampling` | Solve one segment: exactly, or a very dense one by an estimate. |
| `partials` | The automaton's memory of one world. |
| `greedy` | Bounds on the count in one world, which the estimate is made of. |

All of them rest on one fact. Any set of occurrences that share no event can be put *in order*: give the
earliest of its first steps, the earliest of its second steps and so on to one occurrence, the next earliest
to another, and so on. Each still has rising times, and none is longer than the longest was.
"""
