import asyncio
import json
import sys

import pytest

from stream_app.notify.notice import Notice
from stream_app.notify.receivers import Undelivered, receiver
from stream_app.settings import Settings
from tests.support.cli import pfse
from tests.support.receiver import SECRET, Receiver, problem

MARKUP = "<b>a_b</b> → [c](http://example.com) on @channel"
RECORD = problem("p 1", "opened", MARKUP)


@pytest.fixture
def hook():
    with Receiver() as started:
        yield started


def send(url, **settings):
    asyncio.run(receiver(url, Settings(**settings))(Notice.read(0, json.dumps(RECORD).encode())))


def test_a_webhook_gets_the_record_its_id_and_a_link(hook):
    send(hook.url)
    assert hook.headers["Idempotency-Key"] == RECORD["id"]
    assert hook.headers["Link"].startswith("<http://127.0.0.1:6066/#problem=p+1>")
    send(hook.url, page_url="https://ops.example.com/pfse")
    assert hook.taken == [RECORD, RECORD | {"link": "https://ops.example.com/pfse/#problem=p+1"}]


@pytest.mark.parametrize(("status", "refused"), [(302, False), (401, False), (503, False), (422, True)])
def test_only_success_counts_as_delivered(hook, status, refused):
    hook.answer = lambda _: status
    with pytest.raises(Undelivered, match=str(status)) as failure:
        send(hook.url)
    assert failure.value.refused == refused


@pytest.mark.parametrize(
    ("url", "field", "expected"),
    [
        ("json://{}/", "message", MARKUP),
        ("json://{}/?format=html", "message", "&lt;b&gt;a_b&lt;/b&gt;"),
        ("json://{}/?format=markdown", "message", r"\<b\>a\_b\</b\> → \[c\]"),
        (
            "mmost://{}/token",
            "text",
            r"\<b\>a\_b\</b\> → \[c\]\(http://example\.com\) on @" + "\u200bchannel",
        ),
    ],
)
def test_names_stay_text_in_a_service_of_apprise(hook, url, field, expected):
    send(url.format(f"127.0.0.1:{hook.port}"))
    (body,) = hook.taken
    assert expected in body[field]
    assert "6066/#problem=p+1" in body[field].replace("\\", "")


def test_a_failure_of_apprise_is_one_to_retry_and_logs_no_url(hook, caplog):
    hook.answer = lambda _: 500
    with caplog.at_level("DEBUG"), pytest.raises(Undelivered):
        send(f"json://127.0.0.1:{hook.port}/{SECRET}")
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    "url", [f"nonesuch://{SECRET}", f"http://127.0.0.1:x/{SECRET}", f"http:///{SECRET}", " "]
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    result = pfse("notify", env={"PFSE_NOTIFY_URL": url})
    assert (result.exit_code, "URL" in result.stderr, SECRET in result.output) == (2, True, False)


def test_without_apprise_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install 'pfse[notify]'" in pfse("notify", "json://127.0.0.1/").stderr


def test_a_title_has_the_severity_unless_that_is_the_default(hook):
    for severity in ("critical", "warning"):
        notice = Notice.read(0, json.dumps(RECORD | {"severity": severity}).encode())
        asyncio.run(receiver(f"json://127.0.0.1:{hook.port}/", Settings())(notice))
    assert [body["title"] for body in hook.taken] == [
        "pfse: problem opened (critical)",
        "pfse: problem opened",
    ]
