"""The probability that one episode occurs often enough. From the outside in:

| Module | Job |
| --- | --- |
| `evaluate` | Gives a batch of episodes their numbers, by `bounds` where those suffice. |
| `tail` | Cuts one episode's events into independent segments, and adds their counts up in `distribution`. |
| `segment`, `automaton`, `sampling` | Solve one segment: a short one, a long one, a very dense one. |
| `distinct` | Does the job of those four for the distinct count. `frequency` chooses between the two. |
| `rows`, `deadlines` | The exact solvers' arithmetic on probabilities, and the automaton's on states. |
"""
