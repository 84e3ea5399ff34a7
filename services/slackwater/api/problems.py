"""Authentication, and errors as RFC 9457 problem details."""

import hmac
import logging
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import SecretStr

from slackwater.store.database import StoreError

log = logging.getLogger(__name__)

_OPEN_PATHS = ("/healthz", "/readyz")


class ProblemError(Exception):
    def __init__(self, status: int, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers

    def response(self) -> web.Response:
        body = {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": str(self),
        }
        return web.json_response(
            body, status=self.status, headers=self.headers, content_type="application/problem+json"
        )


@web.middleware
async def as_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ProblemError as problem:
        return problem.response()
    except web.HTTPError as error:
        headers = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return ProblemError(error.status, f"There is no {request.method} {request.path}.", headers).response()
    except StoreError as error:
        log.warning("%s", error)
        return ProblemError(
            HTTPStatus.SERVICE_UNAVAILABLE, "The database is unavailable.", {"Retry-After": "5"}
        ).response()


def bearer_token(token: SecretStr | None) -> Middleware:
    """With no token, nobody gets in."""
    expected = token.get_secret_value().encode() if token else None
    detail = "Send the header Authorization: Bearer TOKEN." if token else "This server was started without --api-token."

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        matches = expected and hmac.compare_digest(given.strip().encode(errors="surrogateescape"), expected)
        if request.path not in _OPEN_PATHS and not (matches and scheme.lower() == "bearer"):
            raise ProblemError(HTTPStatus.UNAUTHORIZED, detail, {"WWW-Authenticate": "Bearer"})
        return await handler(request)

    return authenticate
