"""What a service can do wrong, and what may never be paid for twice or shown."""

import logging
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from chat_mock import chat_service, error, marks_names, reply
from servers import free_port

import crowdlab

KEY = "sk-test-0123456789abcdef"
EVERY = [f"t{n}" for n in range(6)]


def judged():
    return [unit.id for unit in crowdlab.read("answers.jsonl") if unit.judgments]


def on_day_3(mock, fault, times=99):
    def answer(seen):
        is_due = "day 3" in seen.text and sum("day 3" in s.text for s in mock.seen) <= times
        return (fault() if callable(fault) else fault) if is_due else marks_names(seen)

    mock.answer = answer


def many_texts(count):
    Path("texts.jsonl").write_text("".join(f'{{"text": "{n} Ana"}}\n' for n in range(count)))


def hang():
    time.sleep(2)
    return reply({"spans": []})


def test_a_rate_limit_is_waited_for(mock, run):
    on_day_3(mock, error(429, headers={"Retry-After": 1}), times=1)
    run()
    first, second = (seen.time for seen in mock.seen if "day 3" in seen.text)
    assert second - first >= 1
    assert judged() == EVERY


@pytest.mark.parametrize("fault", [error(500), (503, {}, "<html>Busy</html>"), hang])
def test_a_passing_fault_is_tried_again(fault, mock, run):
    on_day_3(mock, fault, times=1)
    run("--timeout 1")
    assert [len(unit.judgments[0].spans) for unit in crowdlab.read("answers.jsonl")] == [2] * 6


@pytest.mark.parametrize(
    "fault, told",
    [
        (error(500, "Out of memory."), "500 with 'Out of memory.'"),
        (error(400, "Too long."), "400 with 'Too long.'"),
        ((200, {"Content-Type": "text/html"}, "<html>Sign in</html>"), "200 with no reply"),
        ((200, {"Content-Type": "application/json"}, '{"choices": [{"mes'), "200 with no reply"),
        ((200, {}, {"choices": None}), "200 with no reply"),
        (error(200, "Upstream failed."), "Upstream failed."),
        (hang, "did not answer in time"),
    ],
)
def test_a_request_without_a_reply_is_sent_again_by_a_rerun(fault, told, mock, run):
    on_day_3(mock, fault)
    assert told in run("--timeout 0.4" if fault is hang else "")
    assert judged() == ["t0", "t1", "t2", "t4", "t5"]
    assert not crowdlab.read("answers.jsonl")["t3"].meta  # the model is not to blame
    mock.answer, mock.seen = marks_names, []
    run()
    assert (len(mock.seen), judged()) == (1, EVERY)


@pytest.mark.parametrize(
    "fault, told",
    [
        (reply(None, refusal="I cannot."), "'I cannot.'"),
        (reply("Sorry, I will not do that."), "Refused or unreadable"),
        (reply("I will not annotate 'on day 3 we all saw Ana and Ben.'"), "Refused or unreadable"),
        (reply(None, "content_filter"), "Refused or unreadable"),
        (reply(""), "Refused or unreadable"),
        (reply({}), "Refused or unreadable"),
        (reply({"spans": None}), "Refused or unreadable"),
        (reply('{"spans": [{"text": "Ana", "label": "PER"}, {"te'), "Refused or unreadable"),
        (reply({"spans": []}, "length"), "cut short"),
    ],
)
def test_a_failed_reply_has_no_vote_and_is_paid_for_once(fault, told, mock, run):
    on_day_3(mock, fault)
    assert told in run()
    unit = crowdlab.read("answers.jsonl")["t3"]
    assert (unit.judgments, unit.meta) == ((), {"broken_replies": ["m"]})
    mock.answer = marks_names
    assert told in run()
    assert len(mock.seen) == 6
    run("--retry-failed --max-tokens 9000")
    assert [seen.body["max_tokens"] for seen in mock.seen[6:]] == [9000]
    assert judged() == EVERY


@pytest.mark.parametrize(
    "fault, told",
    [
        (error(401), "wants a key"),
        (error(400, "API key not valid. Please pass a valid API key."), "wants a key"),
        (error(403, "Not in your region."), "Not in your region."),
        (error(429, "You exceeded your quota.", code="insufficient_quota"), "is empty"),
        (error(402), "is empty"),
        (error(400, "Your credit balance is too low."), "is empty"),
        (error(404, "Unknown."), "has no model 'm'"),
    ],
)
def test_a_bad_key_or_an_empty_account_stops_the_run_at_once(fault, told, mock, run):
    mock.answer = lambda seen: fault
    assert told in run(code=2)
    assert len(mock.seen) == 1
    assert not Path("answers.jsonl").exists()


def test_an_account_that_runs_out_keeps_what_it_paid_for(mock, run):
    mock.answer = lambda seen: marks_names(seen) if len(mock.seen) < 4 else error(402)
    run("--concurrency 1", code=2)
    mock.answer = marks_names
    run()
    assert (len(mock.seen), judged()) == (7, EVERY)


def test_a_service_that_is_down_is_not_asked_about_every_text(mock, run, words):
    many_texts(200)
    mock.answer = lambda seen: error(400, "Unknown field.")
    assert "Unknown field." in run(code=2)
    assert len(mock.seen) < 30
    words[-1] = f"http://127.0.0.1:{free_port()}/v1"
    assert "No replies come from m" in run(code=2)


@pytest.mark.parametrize("address", ["127.0.0.1:80", "http://127.0.0.1:99999", "http://[:::]/v1"])
def test_a_mistyped_address_is_refused(address, words, run):
    words[-1] = address
    assert "is no address" in run(code=2)


def test_no_answer_at_all_is_an_error(mock, run):
    mock.answer = lambda seen: (200, {}, "<html></html>")
    assert "no answer to write" in run(code=2)
    assert not Path("answers.jsonl").exists()


@pytest.mark.parametrize("stop, lost", [(signal.SIGKILL, 4), (signal.SIGTERM, 0)])
def test_a_kill_loses_only_the_requests_under_way(stop, lost, mock, words, run):
    many_texts(30)
    four_held, released, count = threading.Barrier(5), threading.Event(), iter(range(99))

    def answer(seen):
        if next(count) >= 10 and not released.is_set():
            four_held.wait(60)
            released.wait(60)
        return marks_names(seen)

    mock.answer = answer
    with subprocess.Popen([sys.executable, "-m", "crowdlab", *words, "--concurrency", "4"]) as job:
        four_held.wait(60)
        job.send_signal(stop)
        time.sleep(1)
        released.set()
    assert job.returncode in (-9, 143)
    assert len(mock.seen) == 14
    run()
    assert (len(mock.seen), len(judged())) == (30 + lost, 30)


@pytest.fixture
def openai_account(mock, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private-1\nUser-Agent: private-2")
    monkeypatch.setenv("MINE", f" {KEY}\n")


@pytest.mark.parametrize("flags, sent", [("", None), ("--key-env MINE", f"Bearer {KEY}")])
def test_another_address_gets_nothing_of_the_openai_account(flags, sent, openai_account, mock, run):
    run(flags)
    assert {seen.headers.get("authorization") for seen in mock.seen} == {sent}
    assert "private" not in str(mock.seen)


def test_nor_does_the_address_in_openai_base_url(openai_account, mock, words, run, monkeypatch):
    monkeypatch.setattr("crowdlab.collect.models.service.OPENAI", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    del words[-2:]
    run()
    assert len(mock.seen) == 6
    assert "private" not in str(mock.seen)


def test_openai_gets_its_key_and_its_name_for_the_limit(openai_account, mock, run, monkeypatch):
    monkeypatch.setattr("crowdlab.collect.models.service.OPENAI", mock.url)
    run()
    _, headers, body = mock.seen[0]
    assert headers["authorization"] == "Bearer private-API_KEY"
    assert headers["openai-organization"] == "private-ORG_ID"
    assert (body["max_completion_tokens"], body.get("max_tokens")) == (4096, None)


def test_neither_a_redirect_nor_a_proxy_takes_the_request_elsewhere(mock, run, monkeypatch):
    with chat_service() as other:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        mock.answer = lambda seen: (307, {"Location": f"{other.url}/chat/completions"}, "")
        assert "redirects" in run(code=2)
        assert not other.seen


@pytest.mark.parametrize(
    "fault, code",
    [
        (error(401, f"Wrong key: {KEY[:12]}***"), 2),
        (error(404, f"No model for {KEY}"), 2),
        (error(500, f"Headers: {KEY}"), 0),
        (reply(f"Your key is {KEY}"), 0),
    ],
)
def test_a_key_that_the_server_repeats_is_neither_shown_nor_stored(
    fault, code, openai_account, project, mock, run, caplog
):
    caplog.set_level(logging.DEBUG)
    on_day_3(mock, fault)
    kept = run("--key-env MINE", code) + caplog.text
    kept += str([path.read_bytes() for path in project.rglob("*") if path.is_file()])
    assert KEY[:12] not in kept


def test_a_key_in_the_wrong_place_is_not_repeated(mock, words, run, monkeypatch):
    monkeypatch.setenv("MINE", f"{KEY}\nmore")
    said = run(f"--key-env {KEY}", code=2) + run("--key-env MINE", code=2)
    words[-1] = mock.url.replace("//", f"//me:{KEY}@")
    assert KEY not in said + run(code=2)
    assert not mock.seen
