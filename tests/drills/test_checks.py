"""The drills' own instruments: each check fails on the wrong that it is for, and the link really cuts."""

import socket
from collections import Counter
from types import SimpleNamespace

import httpx
import pytest

from feedmill.local.home import LOOPBACK
from tests.drills import change_feed, programme, workloads
from tests.drills.network import Link
from tests.drills.publishing import Chain, check_editions


def test_a_feed_that_is_cut_mixed_older_or_never_up_fails():
    editions, old, new = [["a1", "b1"], ["a2", "b2"]], (200, "a1\nb1\n"), (200, "a2\nb2\n")
    check_editions([old, (503, ""), new], editions)
    for replies, message in [
        ([(200, "a2\n"), new], "no whole edition"),
        ([(200, "a1\nb2\n"), new], "no whole edition"),
        ([new, old, new], "older feed"),
        ([old], "not up"),
        ([(404, ""), new], "answered 404"),
    ]:
        with pytest.raises(AssertionError, match=message):
            check_editions(replies, editions)


def test_a_change_feed_that_misses_or_repeats_a_change_fails(monkeypatch):
    def change(before, after):
        about = {"store": "catalog", "entity": "products", "action": "update" if before else "create"}
        return about | {"key": {"id": "P"}, "fields": [{"name": "name", "before": before, "after": after}]}

    def replay(*changes):
        feed = httpx.MockTransport(lambda _: httpx.Response(200, json={"items": changes, "next": "2-0"}))
        change_feed.Replica(httpx.Client(base_url="http://feed.test", transport=feed), "shop").check()

    stores = {("catalog", "products"): ("id", "name", str, {"P": "c"})}
    monkeypatch.setattr(change_feed, "_in_stores", lambda _: stores)
    a, b, c = change(None, "a"), change("a", "b"), change("b", "c")
    replay(a, b, c)
    for changes in [(a, b), (a, c), (b, c), (a, a, b, c), (a, b, c, c), ()]:
        with pytest.raises(AssertionError, match="feed"):
            replay(*changes)


def test_an_older_name_and_a_movement_that_is_lost_or_posted_twice_fail(monkeypatch):
    monkeypatch.setattr(workloads, "names", lambda _: workloads.named(3, 2) | workloads.named(1, 1))
    with pytest.raises(AssertionError, match="1 names are wrong"):
        workloads.check_names("shop", workloads.named(3, 2))

    def check_after(posted):
        total = sum(quantity for *_, quantity in workloads.movements(posted, 1))
        monkeypatch.setattr(workloads, "on_hand", lambda _: {"S0": total})
        workloads.check_stock("shop", range(3), 1)

    check_after([0, 1, 2])
    for posted in ([0, 1], [0, 1, 2, 2]):
        with pytest.raises(AssertionError, match="on hand"):
            check_after(posted)


def test_a_next_job_that_starts_twice_never_or_early_fails():
    def audit(*starts):
        merchant = SimpleNamespace(read=lambda _: {"runRequestId": "first", "endTime": 5})
        runs = [{"startedBy": {"runRequestId": "first"}, "startTime": start} for start in starts]
        Chain.audit(SimpleNamespace(merchant=merchant, path="", _chained=lambda: runs))

    audit(6)
    for starts in [(6, 7), (), (4,)]:
        with pytest.raises(AssertionError, match="next job"):
            audit(*starts)


def test_a_silent_link_delivers_late_and_a_reset_one_breaks_its_connections():
    with (
        socket.create_server((LOOPBACK, 0)) as server,
        Link(server.getsockname()[1]) as link,
        socket.create_connection((LOOPBACK, link.port), timeout=10) as client,
        server.accept()[0] as store,
    ):
        with link.silent(), pytest.raises(TimeoutError):
            client.sendall(b"write")
            store.settimeout(0.1)
            store.recv(5)
        store.settimeout(10)
        assert store.recv(5) == b"write"
        store.sendall(b"!")
        assert client.recv(1) == b"!"
        with link.reset(unanswered_seconds=0), pytest.raises(ConnectionResetError):
            client.recv(1)


def test_there_are_sixty_drills_and_every_kind_of_workload_times_some_faults():
    drills = programme.draw(seed=1)
    first = Counter(drill.kinds[0] for drill in drills if drill.kinds)
    assert len(drills) >= 60 and all(first[kind] >= 2 for kind in programme.KINDS)
