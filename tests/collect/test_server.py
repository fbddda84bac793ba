"""What the server refuses, tried on a server of the test's own on loopback."""

import http.client
import json
import re
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import websocket
from browser import PATIENCE, free_port, serving
from collect_helpers import make_job

from crowdlab.cli import main
from crowdlab.serve.gate import KEY_HEADER, Address


class Server:
    def __init__(self, job, port, process):
        self.job, self.port, self.process = job, port, psutil.Process(process.pid)

    def get(self, path, method="GET", **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode(errors="replace")

    def open(self, name, **headers):
        """An annotator's key, and the id of the kernel behind their newly loaded page."""
        key = self.job.roster.invite(name).key
        status, page = self.get(f"/{key}/", **headers)
        assert status == 200
        assert str(self.job.store.path.parent) not in page and "https://cdn" not in page
        return key, re.search(r'"kernelId": "([^"]+)"', page)[1]

    def connect(self, key, kernel, **options):
        url = f"ws://127.0.0.1:{self.port}/{key}/api/kernels/{kernel}/channels?session_id={uuid.uuid4()}"
        options |= {"timeout": PATIENCE, "http_no_proxy": ["127.0.0.1"]}
        return closing(websocket.create_connection(url, **options))


def send(socket, kind, content, **metadata):
    header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "session": "test", "version": "5.3"}
    message = {"header": header, "parent_header": {}, "metadata": metadata, "content": content}
    socket.send(json.dumps(message | {"channel": "shell"}))


def widget_states(socket):
    """The state of every widget, as a page asks for it, once earlier messages are dealt with."""
    control = uuid.uuid4().hex
    opening = {"comm_id": control, "target_name": "jupyter.widget.control", "data": {}}
    send(socket, "comm_open", opening, version="1.0.0")
    send(socket, "comm_msg", {"comm_id": control, "data": {"method": "request_states"}})
    while True:
        data = json.loads(socket.recv())["content"].get("data", {})
        if data.get("method") == "update_states":
            return data["states"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("served"), free_port()
    (folder / "notes.png").write_text("beside the job")
    command = [sys.executable, "-m", "crowdlab", "collect", "serve", "test.job", f"--port={port}"]
    with make_job(folder) as job, serving(command, port, folder / "log", cwd=folder) as process:
        server = Server(job, port, process)
        yield server
        kernels = server.process.children()
    assert "Traceback" not in (folder / "log").read_text()
    assert process.returncode == 0 and not psutil.wait_procs(kernels, 10)[1]


@pytest.fixture(scope="module")
def ana(server):
    return server.open("ana")


def test_it_listens_on_loopback_only(server):
    listening = [c.laddr for c in server.process.net_connections() if c.status == "LISTEN"]
    assert [tuple(address) for address in listening] == [("127.0.0.1", server.port)]


def test_without_a_link_there_is_nothing_and_no_kernel_starts(server, ana):
    key, kernel = ana
    kernels = len(server.process.children())
    paths = [
        "/",
        f"/{key[:-1]}/",
        f"/?key={key}",
        "/voila/static/voila.js",
        f"/api/kernels/{kernel}",
        "/kernel",
    ]
    for path in paths:
        assert server.get(path)[0] == server.get(path, **{KEY_HEADER: key})[0] == 403
    assert len(server.process.children()) == kernels
    assert server.get(f"/{key}/voila/static/voila.js")[0] == 200


def test_a_foreign_host_or_origin_is_refused(server, ana):
    key, kernel = ana
    assert server.get(f"/{key}/api/kernels/{kernel}", Host="localhost")[0] == 200
    assert server.get(f"/{key}/", Host="elsewhere.invalid")[0] == 403
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        server.connect(key, kernel, origin="http://elsewhere.invalid")


def test_no_file_can_be_fetched(server, ana):
    job = server.job.store.path
    paths = ["test.job", "voila/files/test.job", "voila/files/notes.png", "voila/files/page.ipynb"]
    paths += [
        "voila/api/contents",
        "api/contents/test.job",
        "voila/tree",
        "voila/render/page.ipynb",
    ]
    for route in (
        "voila/static",
        "voila/labextensions",
        "voila/api/themes",
        "voila/templates/lab/static",
    ):
        paths += [f"{route}/{job}", f"{route}/{'../' * 20}{job}", f"{route}/{'..%2F' * 20}{job}"]
    assert {server.get(f"/{ana[0]}/{path}")[0] for path in paths} <= {403, 404}


def test_no_code_can_be_run_and_no_widget_made(server, ana, tmp_path):
    key, kernel = ana
    assert server.get(f"/{key}/api/kernels", "POST")[0] == 403
    with server.connect(key, kernel) as socket:
        before = widget_states(socket)
        send(
            socket,
            "execute_request",
            {"code": f"open({str(tmp_path / 'ran')!r}, 'w')", "silent": False},
        )
        layout = next(each for each in before.values() if each["model_name"] == "LayoutModel")
        made = {
            "comm_id": "made",
            "target_name": "jupyter.widget",
            "data": {"state": layout["state"]},
        }
        send(socket, "comm_open", made, version="2.1.0")
        assert widget_states(socket).keys() == before.keys()
    assert not list(tmp_path.iterdir())


def test_a_key_opens_only_its_own_latest_page(server, ana):
    key, kernel = ana
    with ThreadPoolExecutor() as pool:  # a reload before the first load has ended
        loads = list(pool.map(lambda _: server.open("ben", **{KEY_HEADER: key}), range(2)))
    ben = loads[0][0]
    alive = {server.get(f"/{ben}/api/kernels/{each}")[0]: each for _, each in loads}
    first, second = alive[403], alive[200]
    with server.connect(ben, second) as socket:
        assert "<bdi>ben</bdi>" in str(widget_states(socket))
    assert len(server.process.children()) == 2
    for method, path in [
        ("GET", "api/kernels"),
        ("DELETE", "api/kernels"),
        ("POST", "voila/api/shutdown"),
    ]:
        for other in (kernel, first):
            assert server.get(f"/{ben}/{path}/{other}", method)[0] == 403
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        server.connect(ben, kernel)
    assert server.get(f"/{ben}/voila/api/shutdown/{second}", "POST")[0] == 204  # the page closes
    assert len(server.process.children()) == 1
    assert json.loads(server.get(f"/{ben}/kernel")[1]) == {"id": second, "alive": False}
    server.job.roster.invite("ben", renew=True)
    assert server.get(f"/{ben}/")[0] == 403


def test_a_port_in_use(server, capsys):
    assert main(["collect", "serve", str(server.job.store.path), f"--port={server.port}"]) == 2
    assert "Change --port" in capsys.readouterr().err


def test_an_address_behind_a_proxy():
    address = Address.of("127.0.0.1", 8866, "https://annotate.example/jobs/one/")
    assert address.prefix == "/jobs/one"
    assert address.expects("annotate.example") and not address.expects("annotate.example.invalid")


def test_a_page_starts_without_the_libraries_that_aggregate():
    code = "import sys, crowdlab.serve.served; print(*{'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
