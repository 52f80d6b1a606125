"""Measurements as one HTML page that loads nothing and runs no script."""

from __future__ import annotations

from collections.abc import Sequence

import click
from jinja2 import Environment, PackageLoader, StrictUndefined

from leaklint.measurements import Measurement, Observation, Result
from leaklint.project.sources import Sources
from leaklint.report.measurements import wording
from leaklint.report.terminal import printable
from leaklint.report.text import diagnostic, position


def page(results: Sequence[Result], observations: Sequence[Observation], sources: Sources, summary: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "position": position}
    environment.tests["measured"] = lambda outcome: isinstance(outcome, Measurement)

    def code(result: Result) -> str:
        """The labelled source lines, without the message above them and the help below."""
        rows = list(diagnostic(result.finding, sources))[1 : -1 if result.finding.help else None]
        return click.unstyle("\n".join(rows))

    return environment.get_template("page.html").render(
        results=results, observations=observations, summary=summary, wording=wording, code=code
    )
