"""What `pfse explain` shows of the test that the chain detector puts to a chain."""

from collections.abc import Iterator
from itertools import pairwise

from pfse.chains import EventLog, LinkCandidate, confirm
from pfse.stats import p_value_of
from pfse.steps import Steps
from stream_app.engine.analysers.alerts.detectors.chains.parameters import ChainParameters
from stream_app.model.text import chain_text, duration_text, p_text


def describe_links(log: EventLog, chain: Steps, parameters: ChainParameters) -> Iterator[str]:
    """The test that alerts use, for each two neighbouring types at the time scale that suits them best."""
    yield "Links, as alerts test them"
    for pair in pairwise(chain.episode):
        steps = Steps.of(pair, chain.together)
        tied, name = len(steps) == 1, chain_text(steps)
        if pair[0] == pair[1]:
            yield f"  {name}: a repeat is no link"
            continue
        scales = [0] if tied else parameters.scales[1:].tolist()
        tested = (confirm(log, LinkCandidate(*pair, scale), log.start) for scale in scales)
        link = max(tested, key=lambda each: each.evidence)
        p_value = p_value_of(link.evidence - link.allowance(len(scales)))
        if link.evidence < parameters.link_evidence or p_value == 1:
            yield f"  {name}: no more often than by chance, at gaps of up to {duration_text(max(scales))}"
        else:
            within = "" if tied else f" within {duration_text(link.max_gap)}"
            figures = f"against {link.chance:,.1f} by chance, p-value {p_text(p_value)}"
            yield f"  {name}: {len(link.rows):,} times{within}, {figures}"
