"""Starts a real program's server on this machine. It needs only the standard library."""

import socket
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(command, folder: Path, port, health, env):
    """Yield the server's address once its page `health` answers. It logs to `folder`."""
    log = folder / "server.log"
    with log.open("w") as out:
        server = subprocess.Popen(command, env=env, cwd=folder, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 1200
        while not _answers(port, health):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def _answers(port, page):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", page)
            return connection.getresponse().status == 200
        except OSError:
            return False
