"""Whether the stores answer. The reply is quick even when one of them hangs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from feedmill.model.errors import FeedmillError
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import database, mongo_errors
from feedmill.stores.sql.connection import address, connected


def _mongodb() -> None:
    with mongo_errors():
        database().command("ping")


def _mysql() -> None:
    with connected(address()._replace(database=None)) as server:
        server.exec_driver_sql("SELECT 1")


PROBES: dict[str, Callable[[], None]] = {
    "mongodb": _mongodb,
    "mysql": _mysql,
    "files": lambda: files().check(),
}
# Callers share a probe that is under way, so a store that hangs costs one thread however often they ask.
_asked: dict[str, Future[str | None]] = {}
_lock = threading.Lock()


def reason(error: Exception) -> str:
    """A library's own message may quote an address with its password."""
    return error.message if isinstance(error, FeedmillError) else type(error).__name__


def _probe(name: str, answer: Future[str | None]) -> None:
    try:
        PROBES[name]()
        answer.set_result(None)
    except Exception as error:
        answer.set_result(reason(error))


def faults(seconds: float = 2) -> dict[str, str | None]:
    """What is wrong with each store, if anything."""
    with _lock:
        for name in PROBES:
            if name not in _asked or _asked[name].done():
                _asked[name] = Future()
                threading.Thread(target=_probe, args=(name, _asked[name]), daemon=True).start()
        answers = dict(_asked)
    wait(answers.values(), seconds)
    late = f"No answer in {seconds:g} seconds"
    return {name: answer.result() if answer.done() else late for name, answer in answers.items()}
