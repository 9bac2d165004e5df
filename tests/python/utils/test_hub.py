"""Downloads, from a server that the test starts."""

import argparse
import fractions
import hashlib
import http.server
import io
import sys
import threading
import urllib.error
import zipfile

import pytest

import tapegrad as tg
from tapegrad import hub

HUBCONF = '''
dependencies = ["numpy"]
def _private(): ...
def scaled(number, by=1):
    """Scales."""
    import hub_test_factor
    return number * by * hub_test_factor.FACTOR
'''
SOURCE = {"hubconf.py": HUBCONF, "hub_test_factor.py": "FACTOR = 10"}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        if path not in self.server.files:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.files[path]) + ("cut" in path)))
        self.end_headers()
        return self.wfile.write(self.server.files[path])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.url = {}, f"http://127.0.0.1:{running.server_port}"
        monkeypatch.setattr(hub, "_GITHUB", running.url)
        thread = threading.Thread(target=running.serve_forever, args=[0.01])
        thread.start()
        yield running
        running.shutdown()
        thread.join()
    sys.modules.pop("hub_test_factor", None)


def checkpoint(value):
    file = io.BytesIO()
    tg.serialization.save_for_pytorch(value, file)
    return file.getvalue()


def zipped(files, top=""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(top + name, data)
    return file.getvalue()


def test_the_cache_folder(monkeypatch):
    monkeypatch.delenv("TORCH_HOME", raising=False)
    monkeypatch.setattr(hub, "_chosen_folder", None)
    monkeypatch.setenv("XDG_CACHE_HOME", "/caches")
    assert hub.get_dir() == "/caches/torch/hub"
    monkeypatch.setenv("TORCH_HOME", "/models")
    assert hub.get_dir() == "/models/hub"
    hub.set_dir("/chosen")
    assert hub.get_dir() == "/chosen"


@pytest.mark.parametrize("is_zipped", [False, True])
def test_weights_are_downloaded_once(server, tmp_path, capsys, is_zipped):
    data = checkpoint({"w": tg.arange(50_000.0), "flags": argparse.Namespace(lr=2)})
    data = zipped({"net.pth": data}) if is_zipped else data
    name = f"net-{hashlib.sha256(data).hexdigest()[:8]}.pth"
    server.files[f"/a/{name}"] = data
    for is_first in (True, False):
        found = hub.load_state_dict_from_url(f"{server.url}/a/{name}?download=1", check_hash=True)
        assert found["w"].equal(tg.arange(50_000.0)) and found["flags"].lr == 2
        assert ("100%" in capsys.readouterr().err) == is_first
        server.files.clear()
    assert [path.name for path in (tmp_path / "hub" / "checkpoints").iterdir()] == [name]


def test_a_bad_download_leaves_nothing(server, tmp_path):
    server.files.update({"/net-0123abcd.pth": b"other", "/cut.pth": b"half"})
    with pytest.raises(RuntimeError, match="invalid hash value"):
        hub.load_state_dict_from_url(f"{server.url}/net-0123abcd.pth", tmp_path, check_hash=True)
    with pytest.raises(OSError, match="ended after 4 of 5 bytes"):
        hub.load_state_dict_from_url(f"{server.url}/cut.pth", tmp_path)
    with pytest.raises(urllib.error.HTTPError, match="404") as caught:
        hub.load_state_dict_from_url(f"{server.url}/absent.pth", tmp_path)
    caught.value.close()
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "old").write_text("kept")
    with pytest.raises(OSError, match="ended after"):
        hub.download_url_to_file(f"{server.url}/cut.pth", tmp_path / "old")
    assert (tmp_path / "old").read_text() == "kept"


def test_a_checkpoints_code_runs_only_on_request(server):
    server.files["/third.pth"] = checkpoint(fractions.Fraction(1, 3))
    with pytest.raises(Exception, match="Fraction"):
        hub.load_state_dict_from_url(f"{server.url}/third.pth")
    assert hub.load_state_dict_from_url(f"{server.url}/third.pth", weights_only=False) * 3 == 1


def test_a_local_hubconf(server, tmp_path):
    for name, text in SOURCE.items():
        (tmp_path / name).write_text(text)
    assert hub.load(tmp_path, "scaled", 2, by=3, source="local") == 60
    with pytest.raises(RuntimeError, match="no function 'other'"):
        hub.load(tmp_path, "other", source="local")
    (tmp_path / "hubconf.py").write_text("dependencies = ['no_such_package']")
    with pytest.raises(RuntimeError, match="missing dependencies: no_such_package"):
        hub.load(tmp_path, "scaled", source="local")
    assert str(tmp_path) not in sys.path


def test_a_repository_needs_trust_and_is_kept(server):
    path = "/ann/nets/archive/refs/heads/master.zip"
    server.files[path] = zipped(SOURCE, "nets-master/")
    with pytest.raises(RuntimeError, match="trust_repo=True"):
        hub.load("ann/nets", "scaled", 1)
    assert hub.load("ann/nets", "scaled", 1, trust_repo=True) == 10
    server.files[path] = zipped({"hubconf.py": "def newer(): ..."}, "nets-master/")
    assert (hub.list("ann/nets"), hub.help("ann/nets", "scaled")) == (["scaled"], "Scales.")
    assert hub.list("ann/nets", force_reload=True) == ["newer"]
    with pytest.raises(ValueError, match="there is nothing at"):
        hub.list("ann/nets:v9")
    with pytest.raises(ValueError, match="expected 'owner/name'"):
        hub.list("./nets")


def test_a_zipped_checkpoint_may_lie_in_a_folder(server):
    server.files["/net.zip"] = zipped({"net.pth": checkpoint(tg.ones(2))}, "weights/best/")
    assert hub.load_state_dict_from_url(f"{server.url}/net.zip").tolist() == [1, 1]


def test_a_zip_that_is_damaged_or_too_large_is_refused_by_name(server, tmp_path):
    whole = zipped({"net.pth": checkpoint(tg.arange(1000.0))})
    size = whole.rindex(b"PK\1\2") + 24
    server.files["/damaged.zip"] = whole[:100] + bytes(20) + whole[120:]
    server.files["/huge.zip"] = whole[:size] + (1 << 31).to_bytes(4, "little") + whole[size + 4 :]
    with pytest.raises(RuntimeError, match=r"cannot unpack .*damaged\.zip"):
        hub.load_state_dict_from_url(f"{server.url}/damaged.zip", tmp_path)
    with pytest.raises(RuntimeError, match=r"huge\.zip: .* beyond the limit"):
        hub.load_state_dict_from_url(f"{server.url}/huge.zip", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["damaged.zip", "huge.zip"]


@pytest.mark.parametrize(
    ("download", "message"),
    [(b"<html>", "not a zip"), (zipped(SOURCE), "2 entries"), (zipped({"a": ""}, "nets/"), "no hubconf")],
    ids=["page", "no folder", "no hubconf"],
)
def test_a_bad_download_leaves_the_cached_repository(server, download, message):
    path = "/ann/nets/archive/refs/heads/main.zip"
    server.files[path] = zipped(SOURCE, "nets-main/")
    assert hub.list("ann/nets", trust_repo=True) == ["scaled"]
    server.files[path] = download
    with pytest.raises((RuntimeError, FileNotFoundError), match=f"ann/nets.*{message}"):
        hub.list("ann/nets", force_reload=True)
    assert hub.list("ann/nets") == ["scaled"]
