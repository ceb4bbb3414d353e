"""Outputs replace mixirt's own earlier results, whole, and nothing else."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import mixirt as mx
from mixirt.cli.quoting import quoted, unquoted
from mixirt.data.ownership import RECORD
from mixirt.report.page.command import without_folders

DATA = "people.csv --items interest:appetite"
FIT = f"fit {DATA} --out results"
FILES = {"report.html", "model.json", "items.csv", "scores.csv", "classes.csv", "trait.csv", "factors.csv"}
FILES |= {"tables.xlsx"}
MINE = "my codebook\n"

quick = pytest.mark.usefixtures("plain_report")


def contents(folder="results"):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def fit(people):
    return mx.fit("pcm", mx.Responses(people, "interest:appetite"))


@quick
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("items.csv", f"fit {DATA} --out ."),
        ("model.json", f"fit {DATA} --out ."),
        ("report.html", f"fit {DATA} --out ."),
        ("comparison.csv", f"analyze {DATA} --max-classes 1 --family pcm --out ."),
        ("loadings.csv", f"dimensionality {DATA} --out ."),
        ("scores.csv", "score saved.json people.csv --out ."),
        ("mine.csv", "simulate saved.json --out mine.csv"),
        ("mine.csv", "example --out mine.csv"),
        ("mine.csv", "study replay spec.toml --out mine.csv"),
        ("summary.csv", "study run spec.toml --no-plots --workers 1 --out ."),
        ("rmse.png", "study run spec.toml --workers 1 --out ."),
    ],
)
def test_a_users_file_is_overwritten_only_by_force(mixirt, fit, name, line):
    fit.save("saved.json")
    spec = "replications = 2\nfits.one = {}\n[data]\nmodel = 'rasch'\nn = 99\nparams.difficulty = [-1, 0, 1]"
    Path("spec.toml").write_text(spec, "utf-16")  # as Windows PowerShell saves it
    Path(name).write_text(MINE)
    before = contents(".")
    refusal = mixirt(line).refusal
    assert name in refusal and "--force" in refusal and contents(".") == before
    assert mixirt(f"{line} --force").status == 0 and Path(name).read_bytes() != before[name]
    assert mixirt(line).status == 0


@quick
def test_a_rerun_removes_what_is_stale_and_keeps_the_rest(mixirt):
    assert mixirt(f"{FIT} --above 1 --check").status == mixirt("example --out results/data.csv").status == 0
    Path("results/dif.csv").write_text(MINE)
    Path("results/check_items.csv").write_text(MINE)
    for killed in (".mixirt-fit.1234abcd/old", ".mixirt-x1_9k2ab"):
        Path("results", killed).mkdir(parents=True)
    Path("results/scores.csv").chmod(0o640)
    mode = Path("results/scores.csv").stat().st_mode
    assert "still holds check_items.csv from an earlier run" in mixirt(f"{FIT} --family pcm").err
    kept = {"data.csv", "dif.csv", "check_items.csv", RECORD}
    assert contents().keys() == {*FILES, *kept}
    assert Path("results/scores.csv").stat().st_mode == mode


@quick
def test_a_result_that_the_user_edited_is_theirs(mixirt):
    mixirt(FIT)
    with Path("results/items.csv").open("a") as file:
        file.write(MINE)
    assert "overwrite items.csv" in mixirt(FIT).refusal


@quick
@pytest.mark.parametrize("mishap", [PermissionError(13, "In use"), KeyboardInterrupt()])
def test_a_failure_at_any_move_leaves_the_folder_as_it_was(mixirt, fit, monkeypatch, mishap):
    mixirt(f"{FIT} --above 1")
    monkeypatch.setattr(mx, "fit", lambda *_, **__: fit)
    before, replace = contents(), Path.replace
    for failing in range(9):  # five files leave, and four come
        moves = iter(range(99))

        def move(source, target, moves=moves, failing=failing):
            if source.parent != target.parent and next(moves) == failing:
                raise mishap
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", move)
        assert mixirt(FIT).status in (2, 130) and contents() == before


@quick
def test_a_file_open_in_excel_is_named_before_the_work(mixirt, monkeypatch):
    def move(source, target):
        if source.name == "scores.csv":
            raise PermissionError(13, "It is being used by another process")

    mixirt(FIT)
    monkeypatch.setattr(Path, "replace", move)
    refusal = mixirt(FIT).refusal
    assert "scores.csv" in refusal and "close it" in refusal


@quick
@pytest.mark.parametrize("change", [None, "edited later", "no report"])
def test_a_folder_from_release_0_1_0_is_ours_unless_in_doubt(mixirt, change):
    shutil.copytree(
        Path(__file__).with_name("stored") / "results_0_1_0", "results", copy_function=shutil.copy
    )
    if change == "edited later":
        os.utime("results/items.csv", (Path("results/report.html").stat().st_mtime + 3600,) * 2)
    elif change == "no report":
        Path("results/report.html").unlink()
    if change:
        assert "items.csv" in mixirt(FIT).refusal
    else:
        assert mixirt(FIT).status == 0
        assert contents().keys() == {*FILES, RECORD}


@pytest.mark.parametrize("writer", ["save", "report"])
def test_python_writers_replace_their_own_files_and_no_others(fit, people, tmp_path, writer):
    path, other = tmp_path / "file", mx.fit("pcm", mx.Responses(people, "interest:sleep"))
    path.touch(0o600)
    getattr(fit, writer)(path)
    first, mode = path.read_bytes(), path.stat().st_mode
    getattr(other, writer)(path)
    assert path.read_bytes() != first and path.stat().st_mode == mode and len(contents(tmp_path)) == 1
    path.write_text(MINE)
    with pytest.raises(mx.MixirtError, match="force=True"):
        getattr(fit, writer)(path)
    assert path.read_text() == MINE
    getattr(fit, writer)(path, force=True)
    assert path.read_bytes() == first


@quick
def test_python_and_the_command_may_take_turns_in_one_folder(mixirt, fit):
    mixirt(FIT)
    fit.save("results/model.json")
    assert mixirt(FIT).status == 0


def test_shared_files_name_no_folder_and_no_person(mixirt, people, fit):
    (home := Path("Jane Doe").absolute()).mkdir()
    people["id"] = [f"patient{number}" for number in people.id]
    people.drop(columns="weight").to_csv(home / "answers.csv", index=False)
    people[["id", "weight"]].to_csv(home / "weights.csv", index=False)
    (home / "key.csv").write_text("item,key\ninterest,0\nmood,0\nsleep,0\n")
    (home / "settings").write_text("family = 'rasch'")
    files = f"'{home}/answers.csv' '--join={home}/weights.csv' --key 'Jane Doe/key.csv'"
    files += " --model 'Jane Doe/settings'"
    assert mixirt(f"fit {files} --items interest:sleep --id id --check -o 'Jane Doe'").status == 0
    report, model = ((home / name).read_text("utf-8") for name in ("report.html", "model.json"))
    assert "fit answers.csv --join=weights.csv --key key.csv --model settings" in report
    assert not [word for word in ("Jane", "patient", Path.cwd().name) if word in report + model]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (r'fit "C:\Users\Jane Doe\my data.sav" -oC:\jane', 'fit "my data.sav" -oDIR'),
        (r"fit \\server\jane\a.csv --out=jane", "fit a.csv --out=DIR"),
        ("/home/jane/bin/python ~/jane/run.py jane/a.csv", "DIR run.py a.csv"),
        ("run.py /home/Jane Q Doe/a.csv", "run.py a.csv"),
        ("fit a.csv --missing N/A --order 'no/never,yes'", "fit a.csv --missing N/A --order 'no/never,yes'"),
    ],
)
def test_a_command_is_shown_without_folders(typed, shown):
    assert without_folders(typed, [Path("/home/Jane Q Doe/a.csv")]) == shown


@pytest.mark.parametrize(
    ("received", "meant"),
    [
        ("--items 'q*'", ["--items", "q*"]),
        ("--items=q1,'mc*' --family 'mc*=3pl,cr*=gpcm'", ["--items=q1,mc*", "--family", "mc*=3pl,cr*=gpcm"]),
        ("'my data.dat' --names 'id age u1-u28'", ["my data.dat", "--names", "id age u1-u28"]),
        ("--missing don't,can't", ["--missing", "don't,can't"]),
        ("--by '90s --id pupils'", ["--by", "'90s", "--id", "pupils'"]),
    ],
)
def test_single_quotes_that_cmd_exe_passes_on(received, meant):
    assert unquoted(received.split()) == meant


def test_a_remedy_for_windows_has_double_quotes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert [quoted(word) for word in (r"C:\a.csv", "don't know,<7")] == [r"C:\a.csv", '"don\'t know,<7"']
