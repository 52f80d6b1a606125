"""Each program under `fixtures/` gives the findings that its `# expect:` comments name, and no others."""

import re

import leaklint


def _mark(code, line):
    # From LK203 on, several lines can fairly be called the place of the leak.
    return code, line if code <= "LK202" else None


def test_marked_findings(program):
    text = program.read_text(encoding="utf-8")
    expected = {
        _mark(code, number)
        for number, line in enumerate(text.split("\n"), 1)
        for code in re.findall(r"LK\d{3}", line.partition("# expect:")[2])
    }
    findings = leaklint.check_source(text, filename=program.name)
    claims = [each for each in findings if each.severity != "note" or each.code in ("LK203", "LK204")]
    assert {_mark(each.code, each.line) for each in claims} == expected
    assert bool(expected) != program.stem.endswith("_ok")
