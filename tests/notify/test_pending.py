import json

from hypothesis import given
from hypothesis import strategies as st

from stream_app.kafka.client.subscription import Bookmark
from stream_app.notify.notice import Notice
from stream_app.notify.pending import Pending
from tests.support.receiver import problem


def notices(*pairs):
    """Offsets have gaps, as those of transactions do."""
    return [Notice.read(5 + 2 * n, json.dumps(problem(*pair)).encode()) for n, pair in enumerate(pairs)]


def drain(pending):
    sent = []
    for notice in pending.due:
        pending.finish(notice)
        sent.append(notice.id)
    return sent


def restarted(pending, log, open_problems=None):
    bookmark = pending.bookmark()
    assert len(bookmark.note) < 4096
    pending = Pending(bookmark, open_problems)
    for notice in log:
        if notice.offset >= bookmark.offset:
            pending.add(notice)
    return pending


def test_what_closed_while_held_is_dropped_and_what_was_released_is_not():
    pending = Pending(Bookmark())
    log = notices(("a", "opened"), ("b", "opened"), ("b", "updated"), ("a", "closed"), ("b", "closed"))
    pending.add(log[0])
    pending.release("a")
    for notice in log[1:]:
        pending.add(notice)
    assert (drain(pending), pending.held) == (["a-opened", "a-closed"], [])


@given(st.lists(st.sampled_from("abcd"), max_size=16), st.randoms())
def test_a_restart_at_any_point_changes_nothing(names, random):
    stages = ["opened", "updated", "closed"]
    counts = [names[:n].count(name) for n, name in enumerate(names)]
    log = notices(*((f"{name}{n // 3}", stages[n % 3]) for name, n in zip(names, counts, strict=True)))
    steady, shaken = Pending(Bookmark()), Pending(Bookmark())
    for n, notice in enumerate(log):
        chosen, send = random.random(), random.random() < 0.4
        sent = []
        for pending in (steady, shaken):
            pending.add(notice)
            if pending.held and chosen < 0.5:
                pending.release(sorted(pending.held)[int(2 * chosen * len(pending.held))])
            sent.append(drain(pending) if send else [])
        shaken = restarted(shaken, log[: n + 1])
        assert (sent[0], steady.held) == (sent[1], shaken.held)
    assert drain(steady) == drain(shaken)


def test_more_than_a_note_can_list_is_not_lost():
    pending, log = Pending(Bookmark()), notices(*((f"p{n}", "opened") for n in range(2000)))
    for notice in log:
        pending.add(notice)
    assert len(restarted(pending, log).held) == 2000


def open_problems(*names):
    return {name: json.dumps(problem(name, "opened")).encode() for name in names}


def test_more_recalled_problems_than_a_note_can_name_are_each_sent_once():
    problems, sent = open_problems(*(f"{n:032}" for n in range(200))), []
    pending = Pending(Bookmark(), problems)
    for _ in problems:
        # The first stays held until the end.
        pending.release(pending.held[:2][-1])
        sent += drain(pending)
        pending = restarted(pending, [], problems)
    assert (sorted(sent), pending.held) == ([f"{name}-opened" for name in problems], [])


def test_a_record_that_is_read_after_its_status_is_sent_once():
    pending = Pending(Bookmark(), open_problems("a"))
    pending.release("a")
    for notice in notices(("a", "opened"), ("a", "closed")):
        pending.add(notice)
    assert (drain(pending), pending.held) == (["a-opened", "a-closed"], [])


def test_a_group_that_has_a_place_recalls_nothing():
    for bookmark in (Bookmark(7), Bookmark(0, "[0,[],[]]")):
        assert not Pending(bookmark, open_problems("a")).held


def test_a_problem_that_was_announced_behind_more_than_a_note_can_list_is_closed():
    pending = Pending(Bookmark())
    *log, closing = notices(*((f"p{n}", "opened") for n in range(500)), ("p499", "closed"))
    for notice in log:
        pending.add(notice)
    pending.release("p499")
    assert drain(pending) == ["p499-opened"]
    assert drain(restarted(restarted(pending, log), [*log, closing])) == ["p499-closed"]


def test_a_problem_that_was_announced_after_the_log_was_cut_back_is_closed():
    pending, log = Pending(Bookmark(100, "[0,[],[]]")), notices(("a", "opened"), ("a", "closed"))
    pending.add(log[0])
    pending.release("a")
    assert (drain(pending), drain(restarted(pending, log))) == (["a-opened"], ["a-closed"])
