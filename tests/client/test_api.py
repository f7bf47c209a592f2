import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from feedmill.client import Client
from feedmill.model.errors import FeedmillError


@pytest.fixture
def download(tmp_path):
    (tmp_path / "served.csv").write_text("new")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}"
        yield lambda name, path: Client("shop", url, "a token").download(f"{url}/{name}", path)
        site.shutdown()


def test_a_download_that_fails_leaves_the_old_file(download, tmp_path):
    (old := tmp_path / "old.csv").write_text("old")
    with pytest.raises(FeedmillError, match="404"):
        download("missing.csv", old)
    assert (old.read_text(), list(tmp_path.glob(".*"))) == ("old", [])


def test_a_download_goes_through_a_link_and_into_a_pipe_and_replaces_neither(download, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "target.csv")
    download("served.csv", link)
    assert (link.is_symlink(), link.read_text()) == (True, "new")

    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        download("served.csv", pipe)
        assert (pipe.is_fifo(), reader.read()) == (True, "new")


def test_a_false_filter_is_sent_and_an_unset_one_is_not():
    link = Client("shop", "http://127.0.0.1", "a token").link("/runs", dryRun=False, status=None, q="")
    assert link == "http://127.0.0.1/v1/runs?dryRun=false&instanceId=shop"
