"""A wheel holds all that crowdlab needs outside the checkout, and nothing of the user's."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROGRAM = """
import pathlib, crowdlab
from crowdlab import cli, ui
from crowdlab.workspace.lab.launch import copy_notebooks

assert pathlib.Path(crowdlab.__file__).parents[1].name == "installed", crowdlab.__file__
for name in ui.__all__:  # each reads its scripts and styles
    getattr(ui, name)
copy_notebooks(pathlib.Path("lab"))
raise SystemExit(cli.main(["aggregate", "sample", "--method", "simple-vote", "-o", "out.jsonl"]))
"""


def files(folder, pattern="*"):
    paths = (path for path in folder.rglob(pattern) if path.is_file())
    return {p.relative_to(folder) for p in paths if not any(n[0] == "." for n in p.parts[-2:])}


def test_a_wheel_runs_the_main_job_and_has_the_notebooks(tmp_path):
    clone, installed = tmp_path / "clone", tmp_path / "installed"
    for name in ("crowdlab", "notebooks", "data"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    for name in ("private.jsonl", "crowdlab-work/uploads/private.ipynb"):  # a notebook ran here
        (clone / "notebooks" / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / "notebooks" / name).touch()
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-twheel"], cwd=clone, check=True)
    zipfile.ZipFile(*clone.glob("dist/*.whl")).extractall(installed)
    assert files(installed, "private*") == set()
    assert files(clone / "crowdlab") < files(installed / "crowdlab")

    environment = os.environ | {"PYTHONPATH": str(installed)}
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, check=True)
    assert len((tmp_path / "out.jsonl").read_bytes().splitlines()) == 150
    assert files(tmp_path / "lab") == files(ROOT / "notebooks", "*.ipynb")
