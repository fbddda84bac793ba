"""A real Label Studio for the tests. Run this file once to install it in the user's cache folder.

It has a virtual environment of its own, because its pins clash with crowdlab's. This file needs
only the standard library, so that CI can install the two side by side.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from servers import free_port, serving

VERSION = "1.23.2"
HOME = Path.home() / ".cache" / "crowdlab-tests" / f"label-studio-{VERSION}"
MIGRATED = HOME / "migrated"  # a first start takes two minutes, so every run copies its database
OWNER, PASSWORD, KEY = "owner@example.org", "only-for-these-tests", "0123456789abcdef" * 2
NO_OUTSIDE_CALLS = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


def install():
    if MIGRATED.exists():
        return
    subprocess.run([sys.executable, "-m", "venv", HOME / "venv"], check=True)
    pip = [HOME / "venv/bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, f"label-studio=={VERSION}"], check=True)
    unfinished = HOME / "migrating"
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    with running(unfinished):
        pass
    unfinished.rename(MIGRATED)


@contextmanager
def running(data: Path):
    """Yield the address of a server that keeps its database in `data`."""
    port = free_port()
    command = [HOME / "venv/bin/label-studio", "start", "--no-browser"]
    command += ["--internal-host", "127.0.0.1", "--port", str(port), "--enable-legacy-api-token"]
    command += ["--username", OWNER, "--password", PASSWORD, "--user-token", KEY]
    own = {"LABEL_STUDIO_BASE_DATA_DIR": str(data), "HOME": str(data), "PATH": os.environ["PATH"]}
    options = {"health": "/health/", "patience": 1200, "env": own | NO_OUTSIDE_CALLS, "cwd": data}
    with serving(command, port, data / "server.log", **options):
        yield f"http://127.0.0.1:{port}"


if __name__ == "__main__":
    install()
