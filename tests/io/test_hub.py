"""Pretrained models behind a proxy that refuses everything. Both the proxy and the hub's address are on loopback."""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from helpers import run

from mmdet_aco.io.hub import REVISIONS

SCRIPT = """
import sys
from mmdet_aco import InputError
from mmdet_aco.io.hub import pretrained_folder
try:
    print(pretrained_folder(sys.argv[1]))
except InputError as error:
    print(error)
"""


@pytest.fixture
def behind_proxy(tmp_path):
    """Gives what the script prints, and how many requests the proxy refused."""
    refused = []

    class Refuse(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            refused.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refuse) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        env = {key: value for key, value in os.environ.items() if not ("proxy" in key.lower() or key.startswith("HF_"))}
        env |= {"HTTPS_PROXY": f"http://{address}", "HF_ENDPOINT": f"https://{address}", "HF_HOME": str(tmp_path)}

        def fetch(name="shop/net"):
            done = run(sys.executable, "-c", SCRIPT, name, env=env)
            assert done.returncode == 0, done.stderr
            return done.stdout.splitlines(), len(refused)

        yield fetch
        proxy.shutdown()


def cache(home, *files, name="shop/net", commit="a" * 40):
    """A model in the layout that Hugging Face documents for its cache."""
    repository = home / f"hub/models--{name.replace('/', '--')}"
    snapshot = repository / "snapshots" / commit
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(commit)
    for name in files:
        (snapshot / name).touch()
    return snapshot


def test_a_cached_model_needs_no_request(behind_proxy, tmp_path):
    snapshot = cache(tmp_path, "config.json", "model.safetensors")
    assert behind_proxy() == ([str(snapshot)], 0)


def test_a_half_cached_model_gets_one_line(behind_proxy, tmp_path):
    cache(tmp_path, "config.json")
    (line,), refused = behind_proxy()
    assert line.startswith("shop/net: not a folder, and could not be downloaded (ProxyError)")
    assert refused


def test_a_default_model_is_its_pinned_revision_whatever_main_has_become(behind_proxy, tmp_path):
    name, files = "facebook/dinov2-small", ("config.json", "model.safetensors")
    pinned = cache(tmp_path, *files, name=name, commit=REVISIONS[name])
    cache(tmp_path, *files, name=name)
    assert behind_proxy(name) == ([str(pinned)], 0)
