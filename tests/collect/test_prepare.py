import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from collect_helpers import LINKED, RIGHT, SCHEMA, WRONG, desk_of, make_job, texts, work

from crowdlab import Corpus, InputError, Judgment, Span, Unit
from crowdlab.collect import (
    Job,
    Rules,
    Schema,
    Settings,
    create_job,
    job_consensus,
    revise_schema,
    start_round,
)
from crowdlab.collect.plan import Role


def test_the_default_shares(tmp_path):
    job = create_job(tmp_path / "a.job", texts(110, 110))
    assert Counter(job.roles) == {Role.TRAINING: 10, Role.HIDDEN: 20, Role.WORK: 80}
    assert job.wanted() == 400
    assert create_job(tmp_path / "b.job", texts(110, 110)).roles != job.roles  # a secret seed


def test_empty_units_are_thinned_only_on_request(tmp_path):
    empty = [Unit(f"e{n}", "Nothing here", gold=Judgment("gold")) for n in range(60)]
    corpus = Corpus([*texts(70, 70), *empty])
    assert Role.IDLE not in create_job(tmp_path / "a.job", corpus).roles
    job = create_job(tmp_path / "b.job", corpus, settings=Settings(empty_share=0.3))
    served = [job.units[task.unit] for task in job.tasks().values()]
    assert (len(served), sum(not unit.gold.spans for unit in served)) == (100, 30)
    with pytest.raises(InputError, match="no gold to say which texts are empty"):
        make_job(tmp_path, gold=0, empty_share=0.3)


def test_marking_nothing_cannot_pass_training(tmp_path):
    empty = [Unit(f"e{n}", "Nothing here", gold=Judgment("gold")) for n in range(90)]
    job = create_job(tmp_path / "a.job", Corpus([*texts(10, 10), *empty]))
    work(desk_of(job, "idler"), lambda task: ((),))
    assert job.standings()["idler"].stage == "failed"


def test_a_job_without_gold_works_and_says_what_it_lacks(tmp_path, caplog):
    job = make_job(tmp_path, count=3, gold=0, rules=Rules())
    assert "there is no training" in caplog.text and "no hidden gold" in caplog.text
    assert len(work(desk_of(job, "ana"))) == 3


def test_refusals_leave_no_file_and_touch_no_job(tmp_path):
    with pytest.raises(InputError, match="text 'u0', gold: the label 'DOSE' is not in the schema"):
        make_job(tmp_path, schema={"labels": {"DRUG": ""}})
    with pytest.raises(InputError, match="nothing to correct"):
        create_job(tmp_path / "test.job", texts(9, 2), mode="correct")
    assert not list(tmp_path.iterdir())
    work(desk_of(make_job(tmp_path), "ana"), limit=1)
    with pytest.raises(InputError, match="exists"):
        make_job(tmp_path)
    assert len(Job(tmp_path / "test.job").answers()) == 1


@pytest.mark.parametrize(
    "bad", [{"judgments": 0}, {"gold_share": 20}, {"training_units": 3}, {"empty_share": 1}]
)
def test_bad_settings(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)


def test_correction_has_a_task_for_each_distinct_judgment(tmp_path):
    job = make_job(tmp_path, count=1, gold=0)
    for name, spans in zip("abcd", [RIGHT, RIGHT[::-1], WRONG, ()], strict=True):
        work(desk_of(job, name), lambda task, spans=spans: (spans,))
    with pytest.raises(InputError, match=r"still needs 1 judgment\..*--force"):
        start_round(job, "correct")
    start_round(job, "correct", judgments=1, force=True)
    pages = work(desk_of(job, "e"), lambda task: (RIGHT[:1],))
    assert sorted(page.task.spans for page in pages) == sorted([(), WRONG, RIGHT])
    assert job.corpus().workers == ("e", "e#2", "e#3")
    assert job_consensus(job).spans == [RIGHT[:1]]
    assert job_consensus(job, round=1).spans == [RIGHT]


def test_units_that_were_not_corrected_keep_their_earlier_answer(tmp_path):
    job = make_job(tmp_path, count=3, gold=0, judgments=1)
    work(desk_of(job, "ana"))
    start_round(job, "correct", units=1)
    work(desk_of(job, "ben"), lambda task: (WRONG,))
    assert Counter(job_consensus(job).spans) == {RIGHT: 2, WRONG: 1}


@pytest.mark.parametrize("method", ["simple-vote", "trust-vote", "majority"])
def test_linking_keeps_every_span_and_serves_only_what_can_be_linked(tmp_path, method):
    job = make_job(tmp_path, count=10, gold=2, judgments=1)
    ana = desk_of(job, "ana")
    work(ana, lambda task: (RIGHT[:1] if task.text.endswith("9") else RIGHT,))
    start_round(job, "link")
    pages = work(ana, lambda task: (task.spans, LINKED))
    assert len(pages) == 9
    assert {span.confidence for page in pages for span in page.task.spans} == {None}
    consensus = job_consensus(job, method)
    assert consensus.spans == [RIGHT] * 9 + [RIGHT[:1]]
    assert consensus.links == [LINKED] * 9 + [()]
    with pytest.raises(InputError, match="linking last"):
        start_round(job, "correct")


def test_gold_without_links_checks_nobody_in_a_linking_round(tmp_path):
    unlinked = Corpus(replace(u, gold=replace(u.gold, links=())) for u in texts(30, 30))
    job = create_job(tmp_path / "a.job", unlinked, Schema(SCHEMA), mode="link")
    assert len(work(desk_of(job, "ana"), lambda task: (task.spans, LINKED))) == 30
    assert job.standings()["ana"].checked == 0
    assert job_consensus(job).links == [LINKED] * 30


def test_a_job_can_correct_imported_judgments(tmp_path):
    judged = Unit("u", "Aspirin 5 mg", (Judgment("a", RIGHT), Judgment("b", WRONG)))
    job = create_job(tmp_path / "a.job", Corpus([judged]), mode="correct")
    assert {task.given for task in job.tasks().values()} == {RIGHT, WRONG}


def test_gold_on_work_units_stays_out_of_the_consensus(tmp_path):
    job = make_job(tmp_path, count=10, gold=10, judgments=1, rules=Rules(training=0, min_trust=0))
    work(desk_of(job, "ana"), lambda task: (WRONG,), limit=9)
    consensus = job_consensus(job)
    for role, unit, spans in zip(job.roles, consensus.corpus, consensus.spans, strict=True):
        assert spans == (RIGHT if role == Role.HIDDEN else WRONG * len(unit.judgments))


def test_unjudged_units_are_reported(tmp_path):
    job = make_job(tmp_path, count=3, gold=0)
    with pytest.raises(InputError, match="no judgments"):
        job_consensus(job)
    work(desk_of(job, "ana"), limit=1)
    assert job_consensus(job).notes == ["Texts left unanswered because nobody has judged them: 2."]


def test_a_schema_can_gain_instructions_and_links_but_not_lose_labels(tmp_path):
    job = make_job(tmp_path, schema={"labels": SCHEMA["labels"]})
    with pytest.raises(InputError, match="use 'DOSE'"):
        revise_schema(job, Schema({"labels": {"DRUG": ""}}))
    backwards = [{"label": "has", "from": ["DOSE"], "to": ["DRUG"]}]
    with pytest.raises(InputError, match="gold: the schema allows no 'has' link"):
        revise_schema(job, Schema(SCHEMA | {"links": backwards}))
    revise_schema(job, Schema(SCHEMA | {"instructions": "Clearer."}))
    assert Job(job.store.path).schema.table == SCHEMA | {"instructions": "Clearer."}


@pytest.mark.parametrize("name", ["job-1.sqlite", "job-2.sqlite"])
def test_the_stored_format(tmp_path, name):
    path = Path(shutil.copy(Path(__file__).parents[1] / "stored" / name, tmp_path))
    with Job(path) as job:
        assert [each.mode for each in job.rounds()] == ["annotate", "link"]
        assert job.standings(1)["ana"].trust == 1
        assert job_consensus(job).links == [LINKED] * 3
        if name == "job-2.sqlite":
            assert job_consensus(job).attributes[1:] == [{"topic": "news"}] * 2
            assert job_consensus(job).spans[1][0].attributes == {"negated": True}
            assert job.corpus(1).workers == ("ana",) != job.corpus(1, excluded=True).workers
        assert desk_of(job, "ben").page().task.spans == (Span(0, 7, "DRUG"), Span(8, 12, "DOSE"))
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        Job(path)


def test_a_job_is_one_private_wal_file(tmp_path):
    with make_job(tmp_path) as job:
        assert job.store.value("PRAGMA journal_mode") == "wal"
    assert job.store.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("content", [b"", b"id,text\n" * 100, None])
def test_other_files_are_refused_and_left_alone(tmp_path, content):
    path = tmp_path / "other"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=r"other.*(not a crowdlab job|no such job)"):
        Job(path)
    assert (path.read_bytes() if path.exists() else None) == content
