"""The Python examples of the README and of each page under docs/ run, in order, as one program for each page."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The rule pages are made from rules/, whose examples are tested where they are written.
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if page.name != "rules.md"]
EXAMPLES = {page.name: "\n".join(blocks) for page in PAGES if (blocks := BLOCK.findall(page.read_text("utf-8")))}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page):
    if "import " not in EXAMPLES[page]:  # lines out of a user's program, shown for their comments
        ast.parse(EXAMPLES[page])
        return
    done = subprocess.run([sys.executable, "-c", EXAMPLES[page]], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
