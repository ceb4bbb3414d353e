"""A command line as a report may show it. Reports are shared, and a folder's name can identify its owner."""

# Unlike pathlib, os.path accepts a word that is too long to be a path.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_OPTION = re.compile(r"--[\w-]+=|-o(?=.)|")
_LOOKS_LIKE_PATH = re.compile(r"[/\\]|~|\.\.?[/\\]|[A-Za-z]:[/\\]|.*[/\\][^/\\]*\.[A-Za-z]\w{0,8}$")


def without_folders(command: str, files: Iterable[Path] = ()) -> str:
    """Each file keeps its name alone, and a folder becomes DIR.

    The folders of `files` are recognised even where they hold spaces and lack quotes.
    """
    folders = {str(folder) for file in files for folder in file.absolute().parents if " " in str(folder)}
    for folder in sorted(folders, key=len, reverse=True):
        command = command.replace(folder, "/DIR")
    words = _WORD.findall(command)
    return " ".join(map(_shortened, words, ["", *words]))


def _shortened(word: str, previous: str) -> str:
    bare = re.sub("['\"]", "", word)
    option: str = _OPTION.findall(bare)[0]
    value = bare.removeprefix(option)
    if {previous, option} & {"--out", "--out=", "-o"}:
        return f"{option}DIR"
    path = PureWindowsPath(value)  # which takes both kinds of slash
    if not _LOOKS_LIKE_PATH.match(value) and not (path.parts[1:] and os.path.exists(value)):
        return word  # such as the missing code N/A
    is_file = os.path.isfile(value) or (path.suffix and not os.path.isdir(value))
    name = path.name if is_file else "DIR"
    return option + (name if re.fullmatch(r"[\w.+-]+", name) else f'"{name}"')
