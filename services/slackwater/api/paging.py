"""The parameters and the form of a list."""

import base64
from collections.abc import Sequence
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic_core import to_json

from slackwater.api.problems import ProblemError
from slackwater.model.errors import describe
from slackwater.model.schema import Name

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


class ListQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    namespace: Name | None = None
    limit: int = Field(default=500, ge=1, le=5000)
    cursor: str | None = None

    def after(self, form: TypeAdapter[T]) -> T | None:
        """The position that the cursor stands for."""
        if not self.cursor:
            return None
        try:
            return form.validate_json(base64.urlsafe_b64decode(self.cursor + "=="))
        except ValueError:
            raise ProblemError(HTTPStatus.BAD_REQUEST, "cursor: it is not the `next` of this list") from None

    def page(self, rows: Sequence[tuple[object, BaseModel]]) -> web.Response:
        """`rows` are positions with their items, and one more than the limit if the list goes on."""
        shown = rows[: self.limit]
        cursor = (
            base64.urlsafe_b64encode(to_json(shown[-1][0])).decode().rstrip("=") if len(rows) > self.limit else None
        )
        return json_response({"items": [item for _, item in shown], "next": cursor})


def parse(model: type[M], given: object) -> M:
    try:
        return model.model_validate(given)
    except ValueError as error:
        raise ProblemError(HTTPStatus.BAD_REQUEST, describe(error)) from error


def json_response(body: object) -> web.Response:
    return web.Response(body=to_json(body) + b"\n", content_type="application/json")
