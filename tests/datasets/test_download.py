import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crowdlab.core.errors import InputError
from crowdlab.datasets.download import Remote, digest

CONTENT = b"Mirel B-PER\n"


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """A folder that is served on the loopback address, and its URL."""
    monkeypatch.delenv("CROWDLAB_DATA", raising=False)
    monkeypatch.setenv("CROWDLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "origin"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def remote(url):
    return Remote("corpus/a.txt", f"{url}/a.txt", hashlib.sha256(CONTENT).hexdigest())


def archive(members, compression):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return data.getvalue()


def test_downloads_once_with_progress_then_reads_the_cache(origin, capsys):
    folder, url = origin
    (folder / "a.txt").write_bytes(CONTENT)
    assert remote(url).read() == {"corpus/a.txt": CONTENT}
    assert "100%" in capsys.readouterr().err
    (folder / "a.txt").unlink()
    assert remote(url).read() == {"corpus/a.txt": CONTENT}


def test_a_wrong_download_is_not_kept(origin, tmp_path):
    folder, url = origin
    (folder / "a.txt").write_bytes(CONTENT[:4])
    with pytest.raises(InputError, match="wrong checksum"):
        remote(url).read()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_failed_download_says_which_file_to_put_where(origin, tmp_path):
    with pytest.raises(InputError) as error:
        remote(origin[1]).read()
    assert f"Save {origin[1]}/a.txt as {tmp_path / 'cache/corpus/a.txt'}" in str(error.value)


def test_the_data_folder_comes_first_and_is_never_changed(origin, tmp_path, monkeypatch):
    folder, url = origin
    (folder / "a.txt").write_bytes(CONTENT)
    own = tmp_path / "data/corpus/a.txt"
    own.parent.mkdir(parents=True)
    own.write_bytes(b"another version")
    monkeypatch.setenv("CROWDLAB_DATA", str(tmp_path / "data"))
    with pytest.raises(InputError, match="checksum differs"):
        remote(url).read()
    assert own.read_bytes() == b"another version"
    own.write_bytes(CONTENT)
    (folder / "a.txt").unlink()
    assert remote(url).read() == {"corpus/a.txt": CONTENT}


def test_a_file_that_the_data_folder_lacks_is_named(origin, tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDLAB_DATA", str(tmp_path / "data"))
    with pytest.raises(InputError, match=r"data.corpus.a\.txt is missing"):
        remote(origin[1]).read()


@pytest.mark.parametrize(
    ("served", "accepted"),
    [
        (archive({"top/docs/1.txt": CONTENT}, zipfile.ZIP_STORED), True),
        (archive({"x/README": b"", "x/docs/1.txt": CONTENT}, zipfile.ZIP_DEFLATED), True),
        (archive({"top/docs/1.txt": b"changed"}, zipfile.ZIP_STORED), False),
        (archive({"top/docs/1.txt": CONTENT}, zipfile.ZIP_STORED)[:-30], False),
    ],
    ids=["stored", "rebuilt", "changed", "cut short"],
)
def test_an_archive_is_checked_by_the_members_that_are_read(origin, served, accepted):
    folder, url = origin
    (folder / "a.zip").write_bytes(served)
    wanted = {"docs/1.txt": CONTENT}
    file = Remote("a.zip", f"{url}/a.zip", digest(wanted.items()), members=r"docs/.+")
    if accepted:
        assert file.read() == wanted
    else:
        with pytest.raises(InputError, match="checksum"):
            file.read()
