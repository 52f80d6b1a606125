"""`leaklint rule`."""

from __future__ import annotations

import sys

import click

from leaklint.catalog.rules import all_rules
from leaklint.cli.options import rule_codes
from leaklint.report import rule_pages
from leaklint.report.terminal import wants_colour


@click.command(short_help="List the rules, or explain one.")
@click.argument("codes", metavar="[CODE]", nargs=-1, callback=rule_codes)
@click.option("--format", "format_name", type=click.Choice(["text", "markdown"]), default="text", show_default=True)
def rule(codes: frozenset[str] | None, format_name: str) -> None:
    """List the rules, or explain one. CODE is a code (LK104), a prefix (LK1) or a name (scale-before-split)."""
    rules = [each for each in all_rules() if codes is None or each.code in codes]
    if format_name == "markdown":
        output = rule_pages.markdown(rules)
    else:
        output = "\n\n\n".join(map(rule_pages.page, rules)) if codes else rule_pages.listing(rules)
    click.echo(output, color=wants_colour(sys.stdout))
