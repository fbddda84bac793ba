"""Makes notebooks run in this interpreter, whatever other kernels the user has installed."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KERNEL = "python3"


@contextmanager
def own_kernel() -> Iterator[None]:
    """Inside, Jupyter's default kernel is this Python. Nothing stays installed."""
    spec = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Python 3 (crowdlab)",
        "language": "python",
    }
    before = os.environ.get("JUPYTER_PATH")
    with tempfile.TemporaryDirectory(prefix="crowdlab-") as folder:
        home = Path(folder, "kernels", KERNEL)
        home.mkdir(parents=True)
        (home / "kernel.json").write_text(json.dumps(spec), "utf-8")
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, before]))
        try:
            yield
        finally:
            if before is None:
                del os.environ["JUPYTER_PATH"]
            else:
                os.environ["JUPYTER_PATH"] = before
