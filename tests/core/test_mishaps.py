"""A full disk or Ctrl-C gives one message, and leaves earlier outputs as they were."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

from crowdlab.cli import main
from crowdlab.cli.interrupts import interruptible

# -B: under a limit on file size, Python would cache truncated bytecode.
COMMAND = [sys.executable, "-B", "-m", "crowdlab"]
STORED = Path(__file__).parents[1] / "stored"


def contents(folder):
    """SQLite keeps a journal beside a job while it is open."""
    files = (path for path in folder.rglob("*") if not path.name.endswith(("-wal", "-shm")))
    return {path: path.is_file() and path.read_bytes() for path in files}


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out").write_text("earlier")
    (tmp_path / "empty").mkdir()
    shutil.copy(STORED / "job-1.sqlite", tmp_path / "job")
    shutil.copytree(STORED / "shards-1", tmp_path / "shards")
    shutil.copytree(STORED / "tagger-1", tmp_path / "model")
    return contents(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "aggregate sample --method simple-vote -o out",
        "convert sample --to parquet -o out",
        "convert sample --to xlsx -o out",
        "shard sample -o shards",
        "train sample --tagger crf --consensus gold -o model",
        "tag model sample -o out",
        "report sample -o out",
        "lab empty",
        "collect create sample -o new",
        "collect invite job newcomer",
    ],
)
def test_a_full_disk(line, earlier, tmp_path):
    resource = pytest.importorskip("resource")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = [*COMMAND, *line.split()]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    message = done.stderr.splitlines()[-1]
    assert any(words in message for words in ("too large", "room")), message
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize(
    ("line", "underway"),
    [
        ("aggregate sample --method hmm-crowd --set tol=0 --set max_iter=99999999 -o out", "Read"),
        ("report sample -o out", "Making"),
    ],
)
def test_ctrl_c(line, underway, earlier, tmp_path):
    def listen():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(
        [*COMMAND, *line.split()], cwd=tmp_path, preexec_fn=listen, **options
    ) as run:
        next(said for said in run.stderr if said.startswith(underway))
        time.sleep(0.5)
        os.killpg(run.pid, signal.SIGINT)
        rest = run.stderr.read()
    assert run.returncode == 130, rest
    assert "Traceback" not in rest
    assert contents(tmp_path) == earlier


def test_a_report_whose_kernel_dies(tmp_path, capfd):
    cell = nbformat.v4.new_code_cell("import os; os._exit(1)")
    notebook = nbformat.v4.new_notebook(cells=[cell])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    nbformat.write(notebook, own := tmp_path / "own.ipynb")
    assert main(["report", "sample", "-o", str(tmp_path / "out"), "--notebook", str(own)]) == 2
    assert "kernel stopped" in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == [own]


@pytest.fixture
def listening():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_that_a_library_turns_into_another_error(listening):
    with pytest.raises(KeyboardInterrupt), interruptible():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialisation failed") from None
    with pytest.raises(ImportError), interruptible():
        raise ImportError


def test_an_interrupt_that_a_destructor_swallows(listening, capfd):
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), interruptible():
        Doomed()
        for _ in range(1000):
            time.sleep(0.01)
    assert capfd.readouterr().err == ""
