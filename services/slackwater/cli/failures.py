"""How the commands that use a sandbox fail."""

import contextlib
from collections.abc import Iterator

import click

from slackwater.model.errors import InputError
from slackwater.sandbox.errors import SandboxError


class _BadInputError(click.ClickException):
    exit_code = 2


@contextlib.contextmanager
def needing_the_demo_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"{error.name} is missing: install Slackwater again, with the extra [demo]"
        ) from error


@contextlib.contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _BadInputError(str(error)) from error
    except SandboxError as error:
        raise click.ClickException(str(error)) from error
