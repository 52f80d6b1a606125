"""Which files a run checks."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from leaklint.project.globs import Globs, matches
from leaklint.project.settings import SettingsFinder

SUFFIXES = (".py", ".ipynb")
SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".virtual_documents", "__pycache__", "node_modules"}
    | {".venv", "venv", ".tox", ".nox", ".eggs", ".pixi", "site-packages", "__pypackages__"}
)
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


def walk(paths: Iterable[str | Path], finder: SettingsFinder) -> list[Path]:
    """The absolute paths to check, sorted, each once. A path that does not exist is a FileNotFoundError.

    A folder that cannot be listed is returned as if it were a file, so that reading it reports the cause.
    """
    found: set[str] = set()
    for given in paths:
        path = os.path.abspath(given)
        if os.path.isdir(path):
            found.update(_files_under(path, finder))
        elif not os.path.lexists(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(given))
        elif not is_excluded(path, finder):
            found.add(path)
    return [Path(path) for path in sorted(found)]


def is_excluded(path: str | Path, finder: SettingsFinder) -> bool:
    """Whether a file is left out even when it is named, as a commit hook names every changed file."""
    path, here = os.path.abspath(path), os.path.join(os.getcwd(), "")
    if path.startswith(here):
        # As in a walk from here, an excluded folder stays out even if it has settings of its own.
        folders = path[len(here) :].split(os.sep)[:-1]
        if not SKIPPED_FOLDERS.isdisjoint(folders) or finder.for_folder(os.getcwd()).excludes(path):
            return True
    return finder.for_file(path).excludes(path)


def repository_root(folder: Path) -> Path:
    """The top of the git repository that holds `folder`, or else the working folder."""
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), Path.cwd())


def _files_under(top: str, finder: SettingsFinder) -> Iterator[str]:
    pending = [(top, _ignores_above(top))]
    while pending:
        folder, ignores = pending.pop()
        try:
            entries = {entry.name: entry for entry in os.scandir(folder)}
        except OSError:
            yield folder
            continue
        if folder != top and not _ENVIRONMENT_MARKERS.isdisjoint(entries):
            continue
        settings = finder.for_folder(folder)
        ignores = (*ignores, *_ignores_in(folder)) if ".gitignore" in entries or ".git" in entries else ignores
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            if name in SKIPPED_FOLDERS if is_folder else not name.endswith(SUFFIXES):
                continue
            if settings.excludes(entry.path, is_folder=is_folder):
                continue
            if settings.respect_gitignore and matches(ignores, entry.path, is_folder=is_folder):
                continue
            if is_folder:
                pending.append((entry.path, ignores))
            elif os.path.isfile(entry.path) or not os.path.exists(entry.path):  # a broken link, but never a pipe
                yield entry.path


def _ignores_above(folder: str) -> tuple[Globs, ...]:
    """The ignore files between the repository's root and a folder that was named."""
    chain = [Path(folder), *Path(folder).parents]
    root = repository_root(chain[0])
    above = chain[1 : chain.index(root) + 1] if root in chain else []
    ignores = tuple(globs for each in reversed(above) for globs in _ignores_in(str(each)))
    # Whoever names an ignored folder wants it checked.
    return () if matches(ignores, folder, is_folder=True) else ignores


def _ignores_in(folder: str) -> Iterator[Globs]:
    for name in (".git/info/exclude", ".gitignore"):
        if os.path.isfile(file := os.path.join(folder, name)) and os.access(file, os.R_OK):
            lines = Path(file).read_text("utf-8-sig", "surrogateescape").splitlines()
            yield Globs(folder, (line for line in lines if line.strip() and not line.startswith("#")))
