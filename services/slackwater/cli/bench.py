"""`slackwater bench NAME`"""

import asyncio
import json
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import click

from slackwater.cli.failures import needing_the_demo_extra, reporting_failures
from slackwater.runtime.process import until_signalled

with needing_the_demo_extra():
    from rich.console import Console
    from rich.table import Table

    from slackwater.bench import agent, interference
    from slackwater.bench.cases import CASES
    from slackwater.bench.figures import Figure

_output = click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table")


@click.group("bench")
def command() -> None:
    """Measure against a target, and exit 1 if it is missed. These take root, and a machine that is otherwise quiet."""


@command.command("agent")
@_output
def agent_command(output: str) -> None:
    """What the collector and the enforcer cost on a node with 110 pods."""
    _report(agent.run, output)


@command.command("interference")
@click.option(
    "--case",
    "cases",
    multiple=True,
    type=click.Choice([*(case.name for case in CASES), interference.LOAD_STEP]),
    help="Run only this one; may be repeated.",
)
@click.option("--rounds", type=click.IntRange(1, 100), default=3, show_default=True)
@_output
def interference_command(cases: tuple[str, ...], rounds: int, output: str) -> None:
    """A server alone, beside batch as Kubernetes leaves it, and beside batch under Slackwater."""
    _report(lambda progress: interference.run(progress, cases, rounds), output)


def _report(run: Callable[[Callable[[str], None]], Coroutine[Any, Any, list[Figure]]], output: str) -> None:
    figures: list[Figure] = []

    async def measure() -> None:
        figures.extend(await run(lambda text: click.echo(text, err=True)))

    with reporting_failures():
        asyncio.run(until_signalled(measure()))
    if not figures:
        raise click.Abort
    if output == "json":
        click.echo(json.dumps({"figures": [figure.model_dump() for figure in figures]}, indent=2))
    else:
        table = Table("Figure", "Value", "Target", "", box=None, pad_edge=False)
        for each in figures:
            table.add_row(
                each.name,
                f"{each.value:g} {each.unit}",
                each.target,
                {True: "met", False: "MISSED", None: ""}[each.met],
            )
        Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 120).print(table)
    sys.exit(any(figure.met is False for figure in figures))
