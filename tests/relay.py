import asyncio
import contextlib
from urllib.parse import urlsplit


class Relay:
    """Stands between a client and one of the sandbox's servers, and can fail as a network does."""

    def __init__(self, url, *, listen_port=0, host="127.0.0.1"):
        self._listen_port = listen_port
        self._host = host
        self._url = url
        self._port = urlsplit(url).port
        self._connections = []
        self._silent = set()
        self.is_open = True

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", self._listen_port)
        self.url = self._url.replace(f":{self._port}", f":{self._server.sockets[0].getsockname()[1]}")
        return self

    async def __aexit__(self, *_):
        self.cut()
        self._server.close()

    def go_silent(self):
        """The open connections lose everything from now on, and never close."""
        self._silent.update(self._connections)

    def cut(self):
        self.is_open = False
        for writer in self._connections:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        if not self.is_open:
            writer.transport.abort()
            return
        far_reader, far_writer = await asyncio.open_connection(self._host, self._port)
        self._connections += [writer, far_writer]
        await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))

    async def _pass(self, reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                if writer not in self._silent:
                    writer.write(data)
        if writer not in self._silent:
            writer.close()
