"""A TCP proxy on loopback, which stands for the network between a stack and one of its stores."""

import asyncio
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

from feedmill.local.home import LOOPBACK


class Link:
    """Passes bytes between its own `port` and the store's, unless a fault is on."""

    def __init__(self, store_port):
        self.store_port, self._writers = store_port, set()
        self._passing, self._losing_replies, self._refusing = asyncio.Event(), False, False
        self._passing.set()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._connect, LOOPBACK, 0))
        self.port = self._server.sockets[0].getsockname()[1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._do(self._server.close)
        self._do(self._reset_all)

    @contextmanager
    def silent(self):
        """Nothing passes. What was sent meanwhile arrives afterwards, even if its sender has given up."""
        self._do(self._passing.clear)
        try:
            yield
        finally:
            self._do(self._passing.set)

    @contextmanager
    def reset(self, unanswered_seconds):
        """First requests arrive and their replies are lost. Then every connection is reset, new ones too."""
        self._losing_replies = True
        try:
            time.sleep(unanswered_seconds)
            self._refusing = True
            self._do(self._reset_all)
            yield
        finally:
            self._losing_replies = self._refusing = False

    def _do(self, action):
        async def in_loop():
            action()

        asyncio.run_coroutine_threadsafe(in_loop(), self._loop).result()

    def _reset_all(self):
        for writer in self._writers:
            _reset(writer)

    async def _connect(self, from_client, to_client):
        writers = {to_client}
        with suppress(OSError):
            from_store, to_store = await asyncio.open_connection(LOOPBACK, self.store_port)
            writers.add(to_store)
            self._writers |= writers
            if self._refusing:
                self._reset_all()
            await asyncio.gather(
                self._pass(from_client, to_store, replies=False),
                self._pass(from_store, to_client, replies=True),
            )
        self._writers -= writers
        for writer in writers:
            writer.close()

    async def _pass(self, reader, writer, *, replies):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self._passing.wait()
                if not (replies and self._losing_replies):
                    writer.write(data)
                    await writer.drain()
        await self._passing.wait()
        writer.close()


def _reset(writer):
    """Closing a socket that may not linger sends a TCP reset."""
    with suppress(OSError):
        writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
    writer.transport.abort()
