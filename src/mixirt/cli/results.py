"""Data and fits as the commands print and write them."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mixirt as mx
from mixirt.cli import terminal
from mixirt.cli.data_options import reversed_items
from mixirt.cli.files import Outputs
from mixirt.cli.running import current
from mixirt.errors import listing

if TYPE_CHECKING:
    import pandas as pd

    from mixirt.data import Coding

FIT_FILES = ("model.json", "items.csv", "scores.csv")
_STATISTICS = ("n", "n_params", "loglik", "aic", "bic", "sabic", "entropy", "converged", "zero_share")
_DESIGN_ROLES = ("weight", "strata", "psu", "subpopulation")


def data_used(data: "mx.Responses", coding: "Coding", people: int) -> dict[str, Any]:
    """Which items, how many rows and which codes went into a result."""
    from mixirt.data import NO_ANSWER

    design = {role: column for role, column in data.roles.items() if role in _DESIGN_ROLES}
    columns = [item not in coding.set_aside for item in data.items]
    codes = {code for values in data.values.T[columns] for code in set(values.tolist())} - {NO_ANSWER}
    return {
        "files": data.paths,
        "rows": len(data.frame),
        "people": people,
        "items": coding.items,
        "codes": sorted(codes),
        "missing": data.recipe.missing,
        "reversed": reversed_items(coding),
        "keyed": list(data.recipe.key),
        "design": design,
    }


def data_text(used: dict[str, Any]) -> str:
    from mixirt.data.answers import span
    from mixirt.report.text import paragraph

    codes = span(used["codes"]) + ", scored by the key" * bool(used["keyed"])
    lines = {
        "Data:     ": f"{listing(used['files'])}: {used['rows']:,} rows; {used['people']:,} people used",
        "Items:    ": f"{listing(used['items'], most=40)} ({len(used['items'])} in all)",
        "Codes:    ": codes + f"; no answer: {listing(used['missing'], 12)}" * bool(used["missing"]),
        "Reversed: ": listing(used["reversed"], most=40),
        "Design:   ": ", ".join(f"{role} = {column}" for role, column in used["design"].items()),
    }
    return "\n".join(paragraph(text, label) for label, text in lines.items() if text)


def marked_items(result: Any) -> "pd.DataFrame":
    """A fit's or a posterior's `items`, with the kinds of problem that spoil each estimate."""
    from mixirt.estimation.problems import spoiled

    items: pd.DataFrame = result.items
    labels = items.assign(table="items")
    hits = [(problem.kind, spoiled(labels, [problem])) for problem in result.problems]
    kinds = (dict.fromkeys(kind for kind, hit in hits if hit[row]) for row in range(len(items)))
    # An estimate that the information matrix leaves undetermined is no problem's named target.
    marks = [
        "; ".join(found) or "singular information" * lacks_error
        for found, lacks_error in zip(kinds, items["se"].isna().tolist(), strict=True)
    ]
    return items.assign(problem=marks)


def problems_of(result: Any) -> list[dict[str, str]]:
    """Asking for them raises their warnings, so the terminal shows any that the text lacks."""
    return [{"kind": problem.kind, "text": str(problem)} for problem in result.problems]


def fit_result(fit: "mx.Fit") -> dict[str, Any]:
    by_design = ("effective_params", "design_aic") * fit.record.has_design
    return {
        "model": fit.model.to_dict(),
        **{name: getattr(fit, name) for name in (*_STATISTICS, "ceiling_share", *by_design)},
        "items": marked_items(fit),
        **{name: getattr(fit, name) for name in ("classes", "trait", "effects")},
        **({"groups": fit.groups} if fit.model.groups else {}),
        "problems": problems_of(fit),
        "notices": fit.notices,
    }


def fit_files(fit: "mx.Fit", report: Callable[..., object]) -> dict[str, Callable[[Path], object]]:
    from mixirt.data import write_csv

    return {
        "report.html": partial(report, command=current().command),
        "model.json": fit.save,
        "items.csv": lambda path: write_csv(marked_items(fit), path),
        "scores.csv": lambda path: write_csv(fit.score(), path),
    }


def show_with_data(
    text: object, result: dict[str, Any], fit: "mx.Fit", as_json: bool, written: list[Path]
) -> None:
    """End a command that fitted something."""
    used = data_used(fit.record.sample.data, fit.record.layout.schema.coding, fit.n)
    terminal.show(f"{data_text(used)}\n\n{text}", {"data": used} | result, as_json, written, fit.notices)


def csv_text(table: "pd.DataFrame") -> str:
    from tempfile import TemporaryDirectory

    from mixirt.data import write_csv

    with TemporaryDirectory() as folder:
        write_csv(table, draft := Path(folder, "table.csv"))
        return draft.read_bytes().decode()


def show_table(
    table: "pd.DataFrame", text: str, result: dict[str, Any], outputs: Outputs, as_json: bool
) -> None:
    """End a command whose product is one table. If that is printed, the words go to standard error."""
    notices = result.get("notices", ())
    if outputs.paths or as_json:
        written = outputs.write({path.name: table for path in outputs.paths})
        terminal.show(text, result if written else result | {"table": table}, as_json, written, notices)
        return
    if sys.stdout.isatty():
        terminal.say(csv_text(table).rstrip("\n"), sys.stdout)
    else:
        sys.stdout.buffer.write(csv_text(table).encode())
        sys.stdout.flush()
    terminal.say(text, sys.stderr)
    terminal.remark(notices, shown=text)
