"""The tables and figures of docs/reproductions.md.

    python validation/reproductions.py [RUNS]

RUNS holds the folders that the commands on that page write. With it, the summaries and figures in
docs/reproductions/ are made anew. Either way, the page's tables are rewritten from those summaries.
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

import mixirt as mx

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reproductions.md"
KEPT = PAGE.with_suffix("")
CELL = ["family", "items", "n", "trait"]
FAMILIES = {"rasch": "Rasch", "2pl": "2PL", "3pl": "3PL"}
PUBLISHED_REPLICATIONS, LEVEL = 50, 0.01

# The rows of each summary.csv that are kept, as patterns of "fit measure of".
WALL_ROWS = (
    r".* (failed|nearly_empty) |.* chosen [ab]ic|.* mean (aic|bic|n_params|score_correlation)"
    r"|.* (bias|bias_floor|median_bias|mse|coverage) (discrimination|difficulty|zero_share)|.* problem .*"
)
SEN_ROWS = (
    r".* failed |one-class (chosen .*|rmse (discrimination|difficulty|guessing))|two-class nearly_empty "
    r"|verdict share (finding=.*|usual_classes=2|non_normal)"
)


def keep(runs):
    from wall_figures import draw_figures

    wall = mx.study.load(runs / "wall2015")
    save(rows_of(wall.summary, WALL_ROWS), "wall2015")
    draw_figures(wall, KEPT)
    compared = []
    for number in (1, 2):
        results = mx.study.load(runs / (name := f"sen2016-{number}"))
        save(pd.concat([rows_of(results.summary, SEN_ROWS), marginal_choices(results)]), name)
        long = gains(mx.study.load(runs / f"long-chains-{number}")).drop(columns=["aic_step", "bic_step"])
        compared.append(gains(results).join(long.add_suffix("_long"), how="inner"))
    both = pd.concat(compared)
    assert (both.pop("checksum") == both.pop("checksum_long")).all()
    save(both.reset_index(), "sen2016-draws")


def rows_of(summary, pattern):
    return summary[(summary["fit"] + " " + summary["measure"] + " " + summary["of"]).str.fullmatch(pattern)]


def save(table, name):
    table.to_csv(KEPT / f"{name}.csv", index=False, float_format="%.7g" if "wall" in name else "%.4g")


def marginal_choices(results):
    """Marginal BIC between the paper's two models, both of which `analyze` fits on its way."""
    table = results.replications.query("fit == 'verdict'")
    one = [row[f"bic: {row['family']}"] for _, row in table.iterrows()]
    two = [row[f"bic: {row['family']}, 2 classes"] for _, row in table.iterrows()]
    assert np.isfinite([one, two]).all()
    right = table[CELL].assign(right=np.less(one, two)).groupby(CELL, sort=False)["right"]
    found = right.agg(value="mean", count="sum", replications="size").reset_index()
    return found.assign(fit="one-class", measure="chosen", of="marginal_bic")


def gains(results):
    """By data set: what a second class takes off the mean deviance, and what each criterion charges."""
    table = results.replications.set_index([*CELL, "replication"])
    one, two = table.query("fit == 'one-class'"), table.query("fit == 'two-class'")
    gain = one["conditional_deviance"] - two["conditional_deviance"]
    steps = {f"{c}_step": two[f"conditional_{c}"] - one[f"conditional_{c}"] + gain for c in ("aic", "bic")}
    mcse = np.hypot(one["conditional_deviance_mcse"], two["conditional_deviance_mcse"])
    return pd.DataFrame({"gain": gain, "mcse": mcse, **steps, "checksum": one["checksum"]})


def read(name):
    return pd.read_csv(KEPT / f"{name}.csv").fillna({"of": ""})


def markdown(table):
    lines = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def wall_table(columns):
    """`columns` maps a heading to our measure, the paper's column and the decimals."""
    ours = read("wall2015").set_index(["scenario", "fit", "measure", "of"])
    rows = []
    for (scenario, fit), paper in read("wall2015-published").set_index(["scenario", "fit"]).iterrows():
        rows.append(row := {"Scenario": scenario, "Model": fit})
        for heading, (measure, of, theirs, digits) in columns.items():
            if (scenario, fit, measure, of) not in ours.index:
                row[heading] = ""
                continue
            value, mcse, count = ours.loc[(scenario, fit, measure, of), ["value", "mcse", "count"]]
            text = f"{value:,.{digits}f} ± {mcse:.{digits}f}" if np.isnan(count) else f"{count:.0f}"
            text = text if mcse > 0 or count >= 0 else f"{value:,.{digits}f}"
            if theirs and not np.isnan(paper[theirs]):
                # The paper's figure has a Monte Carlo error too, taken to equal ours.
                apart = abs(value - paper[theirs]) > max(0.05 * paper[theirs], 2 * 2**0.5 * mcse)
                text = f"{text} / {paper[theirs]:,.{digits}f}"
                text = f"**{text}**" if apart and np.isnan(count) else text
            row[heading] = text
    return markdown(pd.DataFrame(rows))


def sen_rows(study, fit, measure, of):
    """By cell. A level of the verdict that never came up has no row, and counts 0."""
    summary = read(study)
    cells = summary.query("fit == @fit and measure == 'failed'").set_index(CELL)
    rows = summary.query("fit == @fit and measure == @measure and of == @of").set_index(CELL)
    rows = rows.reindex(cells.index)
    return rows.fillna({"count": 0, "replications": cells["replications"]})


def beside_paper(study, criterion):
    ours = sen_rows(study, "one-class", "chosen", f"conditional_{criterion}")
    ours["paper"] = read("sen2016-published").set_index(CELL)[criterion]
    ours["apart"] = [
        paper >= 0
        and fisher_exact([[right, total - right], [paper, PUBLISHED_REPLICATIONS - paper]])[1] < LEVEL
        for right, total, paper in ours[["count", "replications", "paper"]].to_numpy()
    ]
    return ours


def by_cell(texts):
    """The paper's layout: a row per family, length and sample size, and a column per trait."""
    table = texts.rename("text").reset_index()
    table["Cell"] = [f"{FAMILIES[f]} {items} × {n:,}" for f, items, n in table[CELL[:3]].to_numpy()]
    table["trait"] = table["trait"].str.replace("-standardised", ", SD 1").str.replace("condition-", "")
    wide = table.pivot(index="Cell", columns="trait", values="text")
    return markdown(wide.loc[table["Cell"].unique(), table["trait"].unique()].reset_index())


def percent(rows):
    return (100 * rows["count"] / rows["replications"]).map("{:.0f}".format)


def detection_table(study, criterion):
    rows = beside_paper(study, criterion)
    paper = (
        (100 * rows["paper"] / PUBLISHED_REPLICATIONS).map(" / {:.0f}".format).where(rows["paper"] >= 0, "")
    )
    bold = rows["apart"].map({True: "**", False: ""})
    return by_cell(bold + percent(rows) + paper + bold)


def verdict_table(study):
    marginal = sen_rows(study, "one-class", "chosen", "marginal_bic")
    verdict = sen_rows(study, "verdict", "share", "finding=one population")
    return by_cell(percent(marginal) + " / " + percent(verdict))


def totals_table():
    rows = []
    for number, standardised in ((1, False), (1, True), (2, False)):
        study = f"sen2016-{number}"
        parts = {c.upper(): beside_paper(study, c) for c in ("aic", "bic")}
        parts["Marginal BIC"] = sen_rows(study, "one-class", "chosen", "marginal_bic")
        parts["Verdict"] = sen_rows(study, "verdict", "share", "finding=one population")
        chosen = parts["AIC"]["paper"].isna() == standardised
        for family, name in FAMILIES.items():
            rows.append(row := {"Study": f"{number}" + ", SD 1" * standardised, "Family": name})
            for heading, part in parts.items():
                cells = part[chosen].loc[family]
                row[heading] = f"{100 * cells['count'].sum() / cells['replications'].sum():.1f}"
                if "paper" in cells and not standardised:
                    row[heading] += f" / {100 * cells['paper'].mean() / PUBLISHED_REPLICATIONS:.1f}"
    return markdown(pd.DataFrame(rows))


def recovery_table(study):
    """The least and the greatest RMSE over the four lengths and sample sizes."""
    rows = read(study).query("measure == 'rmse'")
    rows["trait"] = rows["trait"].str.replace("-standardised", ", SD 1").str.replace("condition-", "")
    rows["Parameter"] = rows["family"].map(FAMILIES) + " " + rows["of"]
    spans = rows.groupby(["Parameter", "trait"])["value"].agg(lambda v: f"{v.min():.2f}–{v.max():.2f}")
    return markdown(spans.unstack().loc[rows["Parameter"].unique(), rows["trait"].unique()].reset_index())


def draws_table():
    rows = []
    for items, table in read("sen2016-draws").groupby("items"):
        change = (table["gain"] - table["gain_long"]).abs()
        row = {"Items": items, "Data sets": len(table)}
        row["Change in the gain: median, largest"] = f"{change.median():.1f}, {change.max():.0f}"
        for criterion in ("aic", "bic"):
            name, step = criterion.upper(), table[f"{criterion}_step"]
            short, long = table["gain"] <= step, table["gain_long"] <= step
            row[f"{name} charges"] = f"{step.min():.0f}–{step.max():.0f}"
            row[f"{name} right: short, long"] = f"{short.sum()}, {long.sum()}"
            row[f"{name} choices changed"] = (short != long).sum()
        rows.append(row)
    return markdown(pd.DataFrame(rows))


def tables():
    kinds = {"a": "discrimination", "b": "difficulty"}
    found = {
        "wall bias": wall_table(
            {
                f"{heading} of {letter}": (measure, kind, f"{measure} {kind}", 3)
                for letter, kind in kinds.items()
                for measure, heading in (("bias", "Bias"), ("mse", "MSE"))
            }
        ),
        "wall criteria": wall_table(
            {
                "Parameters": ("mean", "n_params", "n_params", 0),
                "AIC": ("mean", "aic", "aic", 0),
                "BIC": ("mean", "bic", "bic", 0),
                "Chosen by AIC": ("chosen", "aic", "chosen", 0),
                "Chosen by BIC": ("chosen", "bic", "chosen", 0),
            }
        ),
        "wall more": wall_table(
            {
                "Bias of a by chance": ("bias_floor", "discrimination", None, 3),
                "Median bias of a": ("median_bias", "discrimination", None, 3),
                "Coverage of a": ("coverage", "discrimination", None, 3),
                "Nearly empty": ("nearly_empty", "", None, 0),
                "Score correlation": ("mean", "score_correlation", None, 3),
            }
        ),
        "sen totals": totals_table(),
        "sen draws": draws_table(),
    }
    for study in ("sen2016-1", "sen2016-2"):
        found |= {f"{study} {criterion}": detection_table(study, criterion) for criterion in ("aic", "bic")}
        found |= {f"{study} verdict": verdict_table(study), f"{study} recovery": recovery_table(study)}
    return found


def page():
    """The page with the table after each `<!-- table NAME -->` made anew."""
    made = tables()
    return re.sub(
        r"(<!-- table (.*) -->\n\n)(\|.*\n)*",
        lambda found: found[1] + made[found[2]],
        PAGE.read_text("utf-8"),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        keep(Path(sys.argv[1]))
    PAGE.write_text(page(), "utf-8")
