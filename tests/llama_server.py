"""A real llama.cpp server for the tests. Run this file once to install it in the user's cache.

It needs micromamba. The model is converted on first use, which takes crowdlab's own packages and
the script `to_gguf.py` in the folder `tools` beside CROWDLAB_DATA.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from servers import free_port, serving

VERSION = "9222"
HOME = Path.home() / ".cache" / "crowdlab-tests" / f"llama.cpp-{VERSION}"
PROGRAM, INSTALLED, WEIGHTS = HOME / "env/bin/llama-server", HOME / "installed", HOME / "smol.gguf"
MODEL, KEY = "smol", "only-for-these-tests"


def install():
    if not INSTALLED.exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", HOME / "env"]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, *channel, f"llama.cpp={VERSION}=cpu*"], check=True)
        INSTALLED.touch()


def convert(script: Path):
    from huggingface_hub import snapshot_download

    if not WEIGHTS.exists():
        files = ["*.json", "merges.txt", "model.safetensors"]
        folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
        unfinished = HOME / "converting.gguf"
        subprocess.run([sys.executable, script, folder, unfinished], check=True)
        unfinished.rename(WEIGHTS)


@contextmanager
def running(folder: Path):
    """Yield the address of the server, which logs to `folder`."""
    port = free_port()
    command = [PROGRAM, "--model", WEIGHTS, "--alias", MODEL, "--api-key", KEY]
    command += ["--host", "127.0.0.1", "--port", str(port), "--offline", "--no-webui"]
    command += ["--ctx-size", "2048", "--parallel", "1", "--threads", "1"]
    with serving(command, port, folder / "server.log", "/health", env={"PATH": os.environ["PATH"]}):
        yield f"http://127.0.0.1:{port}/v1"


if __name__ == "__main__":
    install()
