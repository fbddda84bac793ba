"""Folders, archives, limits, the load report and the command line."""

import gzip
import json
import shutil

import pytest
from exports import (
    STORY,
    STORY_ANSWERS,
    answers,
    as_lines,
    as_zip,
    brat,
    conll,
    doccano,
    jsonl,
    read_as,
    read_file,
    read_files,
    save,
    table,
)

import crowdlab
from crowdlab.cli import app, main
from crowdlab.io import READERS, WRITERS, ReadOptions, limits
from crowdlab.io.options import CHOICES, flag_of

UNITS = jsonl(STORY)["units.jsonl"]


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_an_archive_with_clutter(packing, tmp_path):
    clutter = {
        "__MACOSX/ana/._t1.ann": b"\0\5",
        "ana/.DS_Store": b"\0",
        "ana/t1.ann~": "x",
        "logo.png": b"\x89PNG\0",
    }
    archive = shutil.make_archive(
        tmp_path / "a", packing, save(tmp_path / "in", brat(STORY) | clutter)
    )
    corpus = crowdlab.read(archive)
    assert answers(corpus) == STORY_ANSWERS
    assert corpus.report.count("no known export") == 1


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(UNITS.encode()),
        UNITS.encode("utf-16"),
        "\ufeff\n" + UNITS.replace("\n", "\r\n\r\n"),
        json.dumps([json.loads(line) for line in UNITS.splitlines()], indent=2),
        "\n".join(json.dumps(json.loads(line), indent=2) for line in UNITS.splitlines()),
    ],
)
def test_json_however_it_is_saved(content):
    assert answers(read_file("units", content)) == STORY_ANSWERS


def test_unknown_keys_do_not_pass_for_another_format():
    signs = {
        "data": {"text": "x"},
        "_input_hash": 1,
        "label": [[0, 1, "A"]],
        "annotator": 1,
        "annotation_id": 1,
    }
    content = as_lines(json.loads(line) | signs for line in UNITS.splitlines())
    assert answers(read_file("a.jsonl", content)) == STORY_ANSWERS


def test_a_file_given_twice_and_a_link_loop(tmp_path):
    save(tmp_path, doccano(STORY))
    (tmp_path / "loop").symlink_to(tmp_path)
    assert answers(crowdlab.read(tmp_path, tmp_path / "ana.jsonl")) == STORY_ANSWERS


def test_one_broken_file_in_a_folder_stops_the_read():
    files = doccano(STORY)
    with pytest.raises(crowdlab.InputError, match=r"ben\.jsonl: line 2.*truncated"):
        read_files(files | {"ben.jsonl": files["ben.jsonl"][:-9]})


def nested_zip(depth):
    return as_zip({"a.zip": nested_zip(depth - 1)} if depth else jsonl(STORY))


PAST_LIMITS = {
    "length": lambda: as_lines([{"id": "a", "text": "x" * (limits.UNIT_CHARACTERS + 1)}]),
    "labels": lambda: table(
        [("a", "x", {"w": [(0, 1, f"L{n}") for n in range(limits.LABELS + 1)]})]
    )["spans.csv"],
    "depth": lambda: '{"id": "a", "text": "x", "more": ' + "[" * 200 + "]" * 200 + "}",
    "great depth": lambda: '{"id": "a", "text": "x", "more": ' + "[" * 100_000,
    "deep label": lambda: '{"text": "x", "label": [' + "[" * 1010 + "]" * 1010 + "]}",
    "archives": lambda: nested_zip(limits.ARCHIVE_DEPTH),
    "zip": lambda: as_zip({"a.txt": bytes(limits.RATIO_FROM_BYTES + 1)}),
    "gzip": lambda: gzip.compress(bytes(limits.RATIO_FROM_BYTES + 1), 6),
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_limits(limit):
    with pytest.raises(crowdlab.InputError, match=r"^input.*the limit"):
        read_file("input", PAST_LIMITS[limit]())


def test_the_report_keeps_users_text_as_text():
    name = "<script>\x1b[2J"
    report = read_as("table", [("1", f"{name} ran", {name: [(0, 13, "PER")], "b": []})]).report
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in str(report)
    assert report.to_frame().set_index("kind").loc["repaired", "count"] == 1


def test_every_option_has_a_flag_and_every_choice_is_in_the_help(capsys):
    assert main(["convert", "--help"]) == 0
    shown = "".join(capsys.readouterr().out.replace("│", "").split())
    choices = [each for own in CHOICES.values() for each in own]
    flags = map(flag_of, vars(ReadOptions()))
    assert [each for each in (*flags, *choices, *READERS, *WRITERS) if each not in shown] == []
    line = ["convert", "a", "-o", "b", "--keep", "idle,draft", "--columns", "text=A b"]
    line += ["--drop-worker", "Lee, J", "--gold-worker", "none"]
    assert app.parse_args(line)[1].arguments["data"].options == {
        "keep": ["idle", "draft"],
        "columns": {"text": "A b"},
        "drop_workers": ["Lee, J"],
        "gold_worker": "none",
    }


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["aggregate", "missing.json", "-o", "out"], "missing.json: there is no such file"),
        (
            ["aggregate", "texts.jsonl", "-o", "out"],
            "texts.jsonl: there are no workers' annotations",
        ),
        (["aggregate", "other.json", "-o", "out"], "other.json: this is no export"),
        (["aggregate", "in.jsonl", "-o", "in.jsonl"], "is an input too"),
        (["convert", "in.jsonl", "-o", "out", "--to", "pdf"], "--to cannot be 'pdf'"),
        (["convert", "in.jsonl", "-o", "out", "--offsets", "bytes"], "--offsets cannot be 'bytes'"),
        (
            ["convert", "in.jsonl", "-o", "out", "--format", "sagemaker"],
            "in.jsonl: this is crowdlab JSON",
        ),
    ],
)
def test_mistakes_on_the_command_line(arguments, message, tmp_path, monkeypatch, capsys):
    files = {"in.jsonl": UNITS, "texts.jsonl": '{"id": "a", "text": "x"}', "other.json": '{"a": 1}'}
    monkeypatch.chdir(save(tmp_path, files))
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_an_output_never_replaces_a_file_that_was_read_from_a_folder(tmp_path):
    files = doccano(STORY)
    assert main(["convert", str(save(tmp_path, files)), "-o", str(tmp_path / "ana.jsonl")]) == 2
    assert (tmp_path / "ana.jsonl").read_bytes() == files["ana.jsonl"].encode()
    for _ in range(2):
        assert (
            main(["aggregate", str(tmp_path), "--method=simple-vote", "-o", str(tmp_path / "out")])
            == 0
        )


def test_the_report_goes_to_stderr(tmp_path, capsys):
    assert (
        main(["convert", str(save(tmp_path / "in", doccano(STORY))), "-o", str(tmp_path / "o")])
        == 0
    )
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "Read in as doccano: 2 texts, 3 workers, 5 judgments, 5 spans." in captured.err


@pytest.mark.parametrize("kind", READERS)
def test_a_wrong_format_is_refused_by_name_and_never_misread(kind):
    for name, content in (jsonl(STORY) | table(STORY) | conll(STORY)).items():
        try:
            corpus = read_file(name, content, format=kind)
        except crowdlab.InputError as error:
            assert str(error).startswith(name)
        else:
            if kind != "text":
                assert answers(corpus) == answers(read_file(name, content))
