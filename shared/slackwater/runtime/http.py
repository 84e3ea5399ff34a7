"""Listening for HTTP."""

import contextlib
import logging
import ssl
from collections.abc import AsyncIterator

from aiohttp import web

from slackwater.model.errors import InputError

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def listening(
    what: str, app: web.Application, host: str, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except OSError as error:
            raise InputError(f"cannot serve {what} on {host}:{port}: {error.strerror}") from error
        log.info("serving %s on %s://%s:%d", what, "https" if tls else "http", host, runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()
