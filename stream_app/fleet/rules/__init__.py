"""Which problem a summary belongs to, and when it opens one. There is a module for each kind of summary.

| Summary | It joins | Or else it opens a problem, unless |
| --- | --- | --- |
| An incident | The open problem that has a form of its chain | Siblings have the chain as a routine |
| A routine that siblings lack | The open problem that has a form of its chain | It is accepted |
| A sighting of a pair | The problem that watches the pair | The pair is no anomaly |

Nothing here publishes. A rule's `apply` yields the problems that it has changed.
"""
