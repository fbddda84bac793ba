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
def serving(command, port, log, health=None, patience=180, **options):
    """Run a server, with its output in the file `log`, from when it listens until the end.
    With `health`, that page must answer first."""
    with Path(log).open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        deadline = time.monotonic() + patience
        while not _is_ready(port, health):
            assert process.poll() is None and time.monotonic() < deadline, Path(log).read_text()
            time.sleep(0.1)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()


def _is_ready(port, health):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.connect()
            if health:
                connection.request("GET", health)
            return not health or connection.getresponse().status == 200
        except OSError:
            return False
