"""Fixtures for the public corpora and real exports, which the repository does not hold."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time they were made, and parallel workers must name each test alike."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    """The slow files go first, so that neither parallel worker is left with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("browser")}
    items.sort(key=lambda item: (item.path.name != "test_notebooks.py", item.path not in slow))


def real_folder(name):
    """CROWDLAB_DATA, or a folder beside it. In CI a missing one fails the test."""
    root = os.environ.get("CROWDLAB_DATA")
    folder = root and (Path(root) if name == "data" else Path(root).parent / name).resolve()
    if folder and folder.is_dir():
        return folder
    stop = pytest.fail if os.environ.get("CROWDLAB_REQUIRE_DATA") else pytest.skip
    return stop(f"needs the real {name}: set CROWDLAB_DATA (see docs/development.md)")


@pytest.fixture(scope="session")
def data_folder():
    return real_folder("data")


@pytest.fixture(scope="session")
def exports_folder():
    return real_folder("exports")
