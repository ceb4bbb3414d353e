"""Quotes as each system's shell treats them."""

import re
import shlex
import sys
from collections.abc import Sequence

# The words are joined by NUL, which no word can hold. A quoted part is a whole value, or one of a list.
_QUOTED = re.compile(r"(?<![^\0=,])'((?:(?!\0--)[^'])+)'(?![^\0,])")


def unquoted(arguments: Sequence[str]) -> list[str]:
    """cmd.exe passes single quotes on, and splits the words between them. Undo both."""
    line = _QUOTED.sub(lambda found: found[1].replace("\0", " "), "\0".join(arguments))
    return line.split("\0") if arguments else []


def quoted(word: str) -> str:
    """One word, to be pasted into this system's shell."""
    if sys.platform != "win32":
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else '"{}"'.format(word.replace('"', '""'))
