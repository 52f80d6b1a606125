"""Options that several commands share."""

from __future__ import annotations

import click

from leaklint.catalog.rules import select_codes


def comma_separated(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item.strip() for value in values for item in value.split(",") if item.strip())


def rule_codes(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> frozenset[str] | None:
    """The callback of a repeatable option that names rules: their codes, or None if it was not given."""
    try:
        return select_codes(comma_separated(values) or values) if values else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
