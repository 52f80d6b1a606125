"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path

import click

from leaklint.catalog.rules import select_codes
from leaklint.project.walk import SUFFIXES
from leaklint.report.terminal import printable


def comma_separated(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item.strip() for value in values for item in value.split(",") if item.strip())


def rule_codes(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> frozenset[str] | None:
    """The callback of a repeatable option that names rules: their codes, or None if it was not given."""
    try:
        return select_codes(comma_separated(values) or values) if values else None
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from error


def not_a_program(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """The callback of an option that writes a file. If its value is forgotten, it takes the first PATH for one."""
    if path is not None and path.suffix.lower() in (*SUFFIXES, ".toml"):
        raise click.BadParameter(f"this names the file to write, and {printable(str(path))} is code or settings")
    return path
