"""What a command prints. Each notice and problem is shown once."""

import ast
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, TextIO

from mixirt.cli.quoting import quoted
from mixirt.cli.running import current
from mixirt.errors import DataNotice, FitWarning, listing

JSON_VERSION = 2

_KEYWORD = re.compile(
    r"""(?<!\w)'[^']*'                                      # the user's own text
    | `(?P<cited>\w+)`
    | \b(?P<set>\w+)=(?P<value>\[[^]]*]|\{[^}]*}|"[^"]*"|'[^']*'|\w+)
    | (?<![\w/.-])(?P<bare>[a-z]+_[a-z]+)\b(?![./]\w)
    | ^(?P<first>\w+)(?=\ must|\ cannot)""",
    re.VERBOSE,
)
_ADVICE = re.compile(r"^(Problems|Notices|Notes)(\n[- ] .*)+", re.MULTILINE)  # in a printed summary


def show(
    text: str,
    result: Mapping[str, Any],
    as_json: bool,
    written: Sequence[Path] = (),
    notices: Iterable[str] = (),
) -> None:
    """End a command. Notices and warnings that the text or the JSON lacks go to standard error."""
    if as_json:
        head = {"format": "mixirt-result", "version": JSON_VERSION, "command": current().command}
        heard = [str(warning.message) for warning in current().caught if warning.category is DataNotice]
        notices = list(dict.fromkeys([*result.get("notices", ()), *notices, *heard]))
        content = _plain({**head, **result, "notices": notices, "files": written})
        print(json.dumps(content, indent=2, allow_nan=False))
        print_notices([], shown=json.dumps([notices, content.get("problems")], ensure_ascii=False))
        return
    if written:
        files = listing([path.name for path in written], most=20)
        text += f"\n\nWrote {files} in {written[0].parent}" if written[1:] else f"\n\nWrote {written[0]}"
    print_safely(_ADVICE.sub(lambda found: with_option_names(found[0]), text.strip("\n")), sys.stdout)
    print_notices(notices, shown=text)


def print_notices(notices: Iterable[str], shown: str = "") -> None:
    """Print the notices and the warnings so far, but for those already `shown`."""
    labels = dict.fromkeys(notices, "Notice")
    for warning in current().caught:
        if issubclass(warning.category, DataNotice):
            label = "Notice"
        else:
            label = "Problem" if issubclass(warning.category, FitWarning) else "Warning"
        labels[str(warning.message)] = label
    current().caught.clear()
    for message, label in labels.items():
        if _letters(message) not in _letters(shown) and _letters(_printable(message)) not in _letters(shown):
            print_to_stderr(f"{label}: {with_option_names(message)}")


def print_safely(text: str, stream: TextIO) -> None:
    """Nothing in the text can steer the terminal, and what the stream cannot encode is spelt out."""
    safe, encoding = "\n".join(map(_printable, text.split("\n"))), stream.encoding or "utf-8"
    print(safe.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def print_to_stderr(message: str) -> None:
    """One line on standard error."""
    print_safely(_printable(message), sys.stderr)


def with_option_names(message: str) -> str:
    """The library's advice names keywords, as in missing=[7, 9]. Here they are options: --missing 7,9."""

    def translated(found: re.Match[str]) -> str:
        keyword = found["cited"] or found["set"] or found["bare"] or found["first"]
        if keyword not in current().keywords:
            return found[0]
        flag, value = f"--{keyword.replace('_', '-')}", found["value"]
        if value in (None, "True"):
            return flag
        if value[0] == '"' and re.search(r"[$`\\!]", value):  # a shell reads these within double quotes
            return f"{flag} {quoted(value[1:-1])}"
        return f"{flag} {_as_typed(value) if value[0] in '[{' else value}"

    return _KEYWORD.sub(translated, message)


def _as_typed(literal: str) -> str:
    """A list or a mapping, as one word for the shell."""
    try:
        value = ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        return literal
    if isinstance(value, dict):
        lists = {name: rule if isinstance(rule, list) else [rule] for name, rule in value.items()}
        value = [f"{name}={','.join(map(str, rule))}" for name, rule in lists.items()]
    return quoted(",".join(map(str, value)))


def _printable(text: str) -> str:
    if text.isprintable():
        return text  # which spares a plain refusal the import
    from mixirt.report.text import printable

    return printable(text)


def _letters(text: str) -> str:
    """The same however the text was wrapped or quoted."""
    return re.sub(r"""[\s\\'"]""", "", text)


def _plain(value: Any) -> Any:
    """As JSON holds it: a table is a list of rows, and a number that is not finite is null."""
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    elif isinstance(value, np.ndarray | np.generic | pd.Series):
        value = value.tolist()
    elif is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(name): _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, int) else str(value)
