"""Outputs are written whole or not at all."""

import os
import signal
import subprocess
import sys

import pytest

from crowdlab import InputError
from crowdlab.files import staged

# -B: under a limit on file size, Python would cache truncated bytecode.
COMMAND = [sys.executable, "-B", "-m", "crowdlab"]


def test_a_failure_leaves_the_earlier_file_and_no_litter(tmp_path):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out") as place:
        place.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "earlier")]


def test_a_folder_with_files_is_replaced_only_on_request(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "mine").touch()
    with pytest.raises(InputError, match="already holds files"), staged(tmp_path / "out"):
        pass
    with staged(tmp_path / "out", replace_folder=True) as place:
        place.mkdir()
        (place / "new").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "new"]


def test_standard_output_is_appended_to_where_the_shell_sent_it(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*COMMAND, "convert", "sample", "-o", "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text().startswith('earlier\n{"id"')


@pytest.mark.parametrize(
    "arguments",
    [
        ["aggregate", "sample", "--method", "simple-vote"],
        ["convert", "sample", "--to", "parquet"],
        ["train", "sample", "--tagger", "crf", "--consensus", "gold"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_full_disk_is_one_message(arguments, tmp_path):
    resource = pytest.importorskip("resource")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = [*COMMAND, *arguments, "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())


def test_ctrl_c_is_one_message(tmp_path):
    (tmp_path / "out.jsonl").write_text("earlier")
    endless = "--method", "hmm-crowd", "--set", "tol=0", "--set", "max_iter=100000000"
    command = [*COMMAND, "aggregate", "sample", "-o", "out.jsonl", *endless]

    def listen():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=listen
    ) as run:
        run.stderr.readline()  # the load report
        os.kill(run.pid, signal.SIGINT)
        rest = run.stderr.read()
    assert run.returncode == 130
    assert "Traceback" not in rest
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
