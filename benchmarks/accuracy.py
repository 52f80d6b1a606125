"""Precision and recall on labelled public files: `python -m benchmarks.accuracy CLONES MANIFEST…`."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

import leaklint

Claim = tuple[Path, str]


@click.command()
@click.argument("clones", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(clones: Path, manifests: tuple[Path, ...]) -> None:
    """Score each manifest. CLONES holds a clone of each repository, at or just below `owner+name`."""
    for manifest in manifests:
        entries = [json.loads(line) for line in manifest.read_text(encoding="utf-8").splitlines()]
        with tempfile.TemporaryDirectory() as scratch:
            labelled = _unpack(clones, entries, Path(scratch).resolve())
            claims = _claims(list(labelled))
        sure, unsure = (_labels(labelled, certainty) for certainty in ("sure", "unsure"))
        hits, false = len(claims & sure), len(claims - sure - unsure)
        rates = f"precision {hits / max(1, hits + false):.3f}, recall {hits / max(1, len(sure)):.3f}"
        click.echo(f"{manifest.name}: {len(labelled)} files, {len(sure)} leaks, {false} false alarms; {rates}")


def _unpack(clones: Path, entries: list[dict[str, Any]], scratch: Path) -> dict[Path, list[dict[str, str]]]:
    """Writes each labelled file, and the modules that it may import. They are only read, never run."""
    by_repository = defaultdict(list)
    for entry in entries:
        by_repository[entry["repo"].replace("/", "+")].append(entry)
    labelled = {}
    for name, files in by_repository.items():
        objects = min((clones / name).glob("**/objects"), key=lambda path: len(path.parts), default=None)
        if objects is None:
            raise click.UsageError(f"{clones / name} holds no clone.")
        git = ["git", f"--git-dir={objects.parent}"]
        listing = subprocess.check_output([*git, "ls-tree", "-rz", "HEAD"])
        listed = (line.split("\t", 1) for line in listing.decode(errors="replace").split("\0") if line.endswith(".py"))
        blobs = {path: about.split()[2] for about, path in listed} | {each["path"]: each["blob"] for each in files}
        for path, blob in blobs.items():
            content = subprocess.run([*git, "cat-file", "blob", blob], capture_output=True)
            if content.returncode == 0 and ".." not in Path(path).parts:
                (scratch / name / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name / path).write_bytes(content.stdout)
        labelled |= {scratch / name / each["path"]: each["leaks"] for each in files}
    return labelled


def _family(code: str) -> str:
    return "LK203" if code == "LK204" else code  # readers draw the line between these two differently


def _labels(labelled: dict[Path, list[dict[str, str]]], certainty: str) -> set[Claim]:
    leaks = ((path, leak) for path, listed in labelled.items() for leak in listed)
    return {(path, _family(leak["code"])) for path, leak in leaks if leak["certainty"] == certainty}


def _claims(files: list[Path]) -> set[Claim]:
    """A finding counts for each labelled file that holds one of its places."""
    return {
        (path, _family(finding.code))
        for finding in leaklint.check_paths(files)
        if _family(finding.code) == "LK203" or (finding.severity != "note" and finding.code != "LK001")
        for place in (finding, *finding.related)
        if (path := Path(place.path).resolve()) in files
    }


if __name__ == "__main__":
    main()
