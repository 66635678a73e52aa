"""Whether a chain pages. That also depends on the source's siblings, so all the input is replayed."""

from collections.abc import Callable, Collection, Iterator

from pfse.steps import Steps
from stream_app.cli.offline.explain.outcome import alerts_only
from stream_app.model.batch import Batch
from stream_app.model.records import ProblemOpened
from stream_app.model.text import listed
from stream_app.settings import Settings


def paging(
    source: str,
    rows: Batch,
    steps: Steps,
    incidents: Collection[str],
    settings: Settings,
    advance: Callable[[float], None],
) -> Iterator[str]:
    """The source's problems that have the chain or one of its `incidents`, or why there is none."""
    pipeline = alerts_only(settings)
    opened: dict[str, ProblemOpened] = {}
    own: dict[str, None] = {}
    read = 0
    for step in pipeline.replay(rows):
        advance(read := read + step.counts.read)
        opened |= {each.problem: each for each in step.records if isinstance(each, ProblemOpened)}
        for key, problem in pipeline.fleet.problems.by_id.items():
            if (member := problem.members.get(source)) and (
                member.incident in incidents or any(each.contains(steps) for each in problem.state.forms)
            ):
                own[key] = None
    for problem_opened in map(opened.__getitem__, own):
        yield f"It pages, in the problem that opened at {problem_opened.window_end}:"
        yield f"  {problem_opened.summary}"
    if own:
        return
    yield "It does not page: no problem has it."
    views = pipeline.engine.views()
    siblings = [
        name
        for name, view in sorted(views.items())
        if name != source
        and view.fleet == pipeline.engine.sources[source].fleet
        and any(each.steps.pair_set() & steps.pair_set() for each in view.routines)
    ]
    if incidents and siblings:
        yield f"  It is a routine of {listed(siblings)}. If those should not be compared, set fleet_field."
    elif incidents:
        yield "  Its types are usual in the fleet. If its sources should not be compared, set fleet_field."
