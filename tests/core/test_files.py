"""Outputs are written whole or not at all."""

import subprocess
import sys

import pytest

from crowdlab import InputError
from crowdlab.storage.files import staged

COMMAND = [sys.executable, "-m", "crowdlab"]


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
