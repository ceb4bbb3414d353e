"""Telling the files that mixirt wrote in a folder from the user's own."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

RECORD = ".written-by-mixirt"

_SIGNATURE = re.compile(
    rb'\s*\{\s*"format":\s*"mixirt-(fit|posterior)"|<!DOCTYPE html>.*<meta name="generator" content="mixirt ',
    re.DOTALL,
)
_HEAD = 4096  # bytes

# Release 0.1.0 kept no record. Its files are known by their names and first bytes, by kind of result.
_ESTIMATES = rb"estimate,se,lower,upper"
_UNRECORDED = {
    "fit": {
        "items.csv": rb"class,item,parameter,%b,(r_hat,ess,ess_tail,)?problem\n" % _ESTIMATES,
        "scores.csv": rb"(.+,)?theta,se,class,p_zero,p_ceiling,(p_class_\d+,)+answered\n",
        "comparison.csv": rb"(model,classes,)?trait,.*,delta_bic,converged,problems,.*(best|kurtosis)\n",
        "prevalence.csv": rb"group,n,above,%b\n" % _ESTIMATES,
        "dif.csv": rb"item,anchor,statistic,df,scaling,p_value,p_holm,group,score_difference\n",
        "check_items.csv": rb"item,people,chi2,df,p,p_holm,rmsd,infit,outfit\n",
        "check_pairs.csv": rb"item_1,item_2,(people,residual,z,p,p_holm|observed,expected,lower,upper,p)\n",
        "check_persons.csv": rb"(.+,)?answered,lz,p\n",
        "check_reliability.csv": rb"measure,value\n",
        "check_score_table.csv": rb"score,theta,se,share,p_zero,p_ceiling(,\x22?p_[^\n]+)\n",
        "check_sum_scores.csv": rb"score,observed,expected(,lower,upper,p)?\n",
        "three_step_effects.csv": rb"on,class,term,%b,p_value\n" % _ESTIMATES,
        "three_step_means.csv": rb"outcome,level,class,%b\n" % _ESTIMATES,
        "three_step_tests.csv": rb"variable,role,method,n,statistic,.*,trait_p_value\n",
    },
    "study": {
        "summary.csv": rb"(.+,)?fit,measure,of,value,mcse,count,replications\n",
        "parameters.csv": rb"(.+,)?fit,class,item,parameter,.*\w\n",
        "failures.csv": rb"(.+,)?fit,replication,error\n",
        "*.png": rb"(?s)\x89PNG.*Matplotlib.*pHYs\0\0\x10\xeb",  # at 110 dots an inch
    },
}
_STUDY_PLOTS = re.compile(r"chosen|(median_)?bias|r?mse|coverage|nearly_empty|score_correlation|finding")
_ONE_RUN = 120  # seconds: a file that changed later than this after its run's first file was edited


class Ownership:
    """The folder's record has a line for each file written: its name, kind of result, and SHA-256.

    Lines are only ever appended, so commands that write in one folder at the same time lose none.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines: list[tuple[str, str, str]] = []
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in (folder / RECORD).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a full disk cut short
                    name, kind, digest = map(str, json.loads(line))
                    self._lines.append((name, kind, digest))

    def is_recorded(self, name: str) -> bool:
        return any(name.casefold() == known.casefold() for known, _, _ in self._lines)

    def kind_of(self, name: str) -> str | None:
        """The kind of result in a file that is as mixirt wrote it. None for any other file."""
        path = self.folder / name
        if not path.is_file():
            return None
        if self.is_recorded(name):
            kinds = {(known.casefold(), digest): kind for known, kind, digest in self._lines}
            return kinds.get((name.casefold(), _digest(path)))
        with path.open("rb") as file:
            head = file.read(_HEAD)
        if not head or _SIGNATURE.match(head):  # an empty file, such as mkstemp's, holds nothing to lose
            return "file"
        return self._unrecorded_kind(path, head)

    def files_of(self, kind: str) -> list[str]:
        """The files that are, or may once have been, part of that kind of result."""
        names = [name for name, known, _ in self._lines if known == kind]
        names += [path.name for pattern in _UNRECORDED.get(kind, ()) for path in self.folder.glob(pattern)]
        return [name for name in dict.fromkeys(names) if name == Path(name).name]

    def record(self, names: Iterable[str], kind: str) -> None:
        latest = {line[0]: line for line in self._lines}
        lines = [(name, kind, _digest(self.folder / name)) for name in names]
        if text := "".join(f"{json.dumps(line)}\n" for line in lines if line != latest.get(line[0])):
            with (self.folder / RECORD).open("ab") as file:
                file.write(f"\n{text}".encode())

    def _unrecorded_kind(self, path: Path, head: bytes) -> str | None:
        name = "*.png" if path.suffix == ".png" and _STUDY_PLOTS.fullmatch(path.stem) else path.name
        for kind, patterns in _UNRECORDED.items():
            if name in patterns and re.match(patterns[name], head):
                first = self._first_file_of_unrecorded_run(kind)
                return kind if first and path.stat().st_mtime <= first.stat().st_mtime + _ONE_RUN else None
        return None

    def _first_file_of_unrecorded_run(self, kind: str) -> Path | None:
        """The report that a command of 0.1.0 wrote, or the summary beside a study's database."""
        first = self.folder / ("report.html" if kind == "fit" else "summary.csv")
        if self.is_recorded(first.name) or not first.is_file():
            return None
        if kind == "fit":
            marks = re.search(rb'(?s)content="mixirt 0\.1\.0".*>Command<', first.read_bytes())
            return first if marks else None
        return first if (self.folder / "results.sqlite").is_file() else None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
