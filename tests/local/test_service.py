import os
import signal
import subprocess
import sys

import psutil
import pytest

from feedmill.local.service import LocalService
from feedmill.model.errors import FeedmillError

SLEEPER = [sys.executable, "-c", "import time; time.sleep(300)"]


@pytest.fixture
def service(tmp_path):
    service = LocalService("sleeper", tmp_path)
    yield service
    service.stop(patience=0)


def ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_a_service_that_fails_to_start_is_named_with_the_end_of_its_log(service):
    service.start(["sh", "-c", "seq 5000; echo no such disk; exit 1"])
    with pytest.raises(FeedmillError, match=r"(?s)sleeper stopped while.*5000\nno such disk$") as raised:
        service.wait(lambda: False)
    assert len(raised.value.message) < 1000


def test_a_service_that_never_gets_ready_is_named(service):
    service.start(SLEEPER)
    with pytest.raises(FeedmillError, match="sleeper was not ready"):
        service.wait(lambda: False, seconds=0)


def test_a_stranger_with_a_reused_process_id_is_left_alone(service, tmp_path):
    with subprocess.Popen(SLEEPER) as stranger:
        try:
            (tmp_path / "pids").mkdir()
            (tmp_path / "pids" / "sleeper").write_text(str(stranger.pid))
            assert service.process() is None
            service.stop()
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_the_children_of_a_killed_service_end_before_it_starts_again(service):
    parent = f"import subprocess; subprocess.run({SLEEPER!r}, start_new_session=True)"
    service.start([sys.executable, "-c", parent])
    first = service.process()
    service.wait(first.children)
    (orphan,) = first.children()
    os.kill(first.pid, signal.SIGKILL)

    service.start(SLEEPER)

    assert ended(orphan)
    assert service.process().pid != first.pid


def test_a_service_that_ignores_the_request_to_end_is_killed(service):
    service.start(["sh", "-c", "trap '' TERM; echo deaf; sleep 300"])
    service.wait(service.log.read_text)
    process = service.process()
    service.stop(patience=0.2)
    assert ended(process)


def test_the_same_service_of_another_home_keeps_running(service, tmp_path):
    other = LocalService("sleeper", tmp_path / "other")
    service.start(SLEEPER)
    with other.running(SLEEPER, other.process):
        pass
    assert service.process()
    assert not other.process()
