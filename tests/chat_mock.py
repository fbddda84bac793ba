"""A chat service on 127.0.0.1 for tests and benchmarks. Its model marks each capitalised word."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

USAGE = {"prompt_tokens": 200, "completion_tokens": 20, "total_tokens": 220}


class Seen(NamedTuple):
    time: float
    headers: dict
    body: dict

    @property
    def text(self):
        return self.body["messages"][-1]["content"]


def reply(content, finish="stop", **more):
    """The status, headers and body of a response that holds `content`."""
    said = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": said, **more}
    return 200, {}, {"choices": [{"message": message, "finish_reason": finish}], "usage": USAGE}


def error(status, message="No.", headers=None, **more):
    return status, headers or {}, {"error": {"message": message, **more}}


def marks_names(seen):
    names = re.findall(r"\b[A-Z][a-z]+", seen.text)
    return reply({"spans": [{"text": name, "label": "PER"} for name in names]})


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = Seen(time.monotonic(), {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.seen.append(seen)
        status, headers, said = self.server.answer(seen)
        data = (said if isinstance(said, str) else json.dumps(said)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def chat_service(answer=marks_names):
    """Yield a server with its `url`, the requests that it has `seen`, and its `answer`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.seen = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
