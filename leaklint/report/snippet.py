"""Source lines with labelled underlines, laid out for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import click

from leaklint.findings import Place
from leaklint.report.terminal import printable

_CUT = "..."
_TAB = " " * 4
_HEAD_LINES = 3  # of a long statement, these and its last line are shown
_LEAD_IN = 12  # columns kept on each side of an underline when its line is cut


@dataclass(frozen=True, slots=True)
class Mark:
    place: Place
    label: str
    stroke: str
    colour: str

    def shown_lines(self) -> list[int]:
        first, last = self.place.line, max(self.place.line, self.place.end_line)
        return sorted({*range(first, min(first + _HEAD_LINES, last)), last})

    def columns(self, number: int, text: str) -> tuple[int, int]:
        """The slice of line `number` that is underlined."""
        start = self.place.column - 1 if number == self.place.line else len(text) - len(text.lstrip())
        end = self.place.end_column - 1 if number == self.place.end_line else len(text.rstrip())
        return min(start, len(text)), min(max(start, end), len(text))


def margin(text: str) -> str:
    return click.style(text, fg="blue", bold=True)


def snippet(lines: Sequence[str], marks: Sequence[Mark], gutter: int, width: int) -> Iterator[str]:
    """The rows for marks that lie in one script or cell. `width` is the room to the right of the gutter."""
    marked = {number for mark in marks for number in mark.shown_lines() if 1 <= number <= len(lines)}
    # Showing a single line between two marked ones takes no more room than saying that it is left out.
    numbers = sorted(marked | {number + 1 for number in marked if number + 2 in marked})
    for index, number in enumerate(numbers):
        if index and number > numbers[index - 1] + 1:
            yield margin(_CUT)
        text = lines[number - 1].rstrip("\r\n")
        here = [mark for mark in marks if mark.place.line == number or (text.strip() and _continues(mark, number))]
        spans = [mark.columns(number, text) for mark in here]
        shown, extents = _fit(text, spans, width)
        yield f"{margin(f'{number:>{gutter}} |')} {shown}".rstrip()
        for mark, (start, end) in zip(here, extents, strict=True):
            label = printable(mark.label) if number == min(mark.shown_lines()[-1], len(lines)) else ""
            for indent, ink in _underline(mark.stroke * max(end - start, 1), label, start, width):
                yield f"{margin(' ' * gutter + ' |')} {' ' * indent}{click.style(ink, fg=mark.colour, bold=True)}"


def _continues(mark: Mark, number: int) -> bool:
    return mark.place.line < number <= mark.place.end_line


def _underline(strokes: str, label: str, start: int, width: int) -> list[tuple[int, str]]:
    if not label or start + len(strokes) + 1 + len(label) <= width:
        return [(start, f"{strokes} {label}".rstrip())]
    return [(start, strokes), (max(0, min(start, width - len(label))), label)]


def _fit(text: str, spans: Sequence[tuple[int, int]], width: int) -> tuple[str, list[tuple[int, int]]]:
    """The part of a line that fits around its first span, and the screen columns of each span in it."""
    if len(text) <= width and text.isascii() and text.isprintable():
        return text, list(spans)
    focus, focus_end = spans[0] if spans else (0, 0)
    # No more than this can be visible, and a line can be megabytes long.
    skipped = max(0, focus - 2 * width)
    glyphs = [_glyph(char) for char in text[skipped : focus + 2 * width].rstrip(" \t")]
    edges = [0, *accumulate(columns for _, columns in glyphs)]

    def index(column: int) -> int:
        return min(max(column - skipped, 0), len(glyphs))

    first, last = 0, len(glyphs)
    if edges[-1] > width:
        room = width - 2 * len(_CUT)
        left = min(min(edges[index(focus_end)] + _LEAD_IN, edges[-1]) - room, edges[index(focus)] - _LEAD_IN)
        first = next(each for each, edge in enumerate(edges) if edge >= left) if left > len(_CUT) else 0
        limit = edges[first] + room + len(_CUT)
        if edges[-1] > limit:
            last = max(each for each, edge in enumerate(edges) if edge <= limit - (len(_CUT) if first else 0))
    head, tail = _CUT if first or skipped else "", _CUT if last < len(glyphs) else ""

    def screen(column: int) -> int:
        return len(head) + edges[min(max(index(column), first), last)] - edges[first]

    shown = head + "".join(glyph for glyph, _ in glyphs[first:last]) + tail
    return shown, [(screen(start), screen(end)) for start, end in spans]


def _glyph(char: str) -> tuple[str, int]:
    """How a character is shown, and how many columns that takes."""
    shown = _TAB if char == "\t" else printable(char)
    if shown.isascii():
        return shown, len(shown)
    from wcwidth import wcwidth

    return shown, max(wcwidth(shown), 0)
