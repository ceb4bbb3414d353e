import numpy as np
import pytest

import mixirt as mx
from mixirt.study import measures

QUICK = {"workers": 1, "plots": False}


def record(*errors, half_width=1.0, **values):
    rows = [
        [1, f"q{k}", "difficulty", 2.0, 2 + error, 2 + error - half_width, 2 + error + half_width, 0]
        for k, error in enumerate(errors)
    ]
    return {"values": values, "estimates": rows, "redraws": 0}


def by_name(found):
    return {(one.measure, one.of): one for one in found}


def value(results, measure, of, fit="fit"):
    return results.summary.set_index(["fit", "measure", "of"]).loc[(fit, measure, of), "value"]


def test_the_measures_by_hand():
    records = [record(1, -3, least_share=0.005), record(2, -1, least_share=0.2), record(0, 1), {"error": "x"}]
    found = by_name(measures.measures(dict(enumerate(records))))
    assert found["failed", ""][2:] == (0.25, pytest.approx((0.25 * 0.75 / 4) ** 0.5), 1, 4)
    assert found["bias", "difficulty"].value == 1  # errors of +1 and -1 do not cancel
    assert found["median_bias", "difficulty"].value == 1
    assert found["mse", "difficulty"].value == pytest.approx(16 / 6)
    assert found["mse", "difficulty"].mcse == pytest.approx(np.std([5, 2.5, 0.5], ddof=1) / 3**0.5)
    assert found["rmse", "difficulty"].value == pytest.approx((16 / 6) ** 0.5)
    assert found["coverage", "difficulty"].value == pytest.approx(4 / 6)
    assert found["nearly_empty", ""][4:] == (1, 3)


def test_monte_carlo_errors_match_the_spread_between_studies():
    rng = np.random.default_rng(1)
    studies = []
    for _ in range(25):
        errors = 1 + 0.5 * rng.standard_normal((50, 1)) + 0.5 * rng.standard_normal((50, 3))
        studies.append(by_name(measures.measures({k: record(*row) for k, row in enumerate(errors)})))
    for measure in ("bias", "median_bias", "mse", "rmse", "coverage"):
        values, errors = np.transpose([study[measure, "difficulty"][2:4] for study in studies])
        assert errors.mean() == pytest.approx(values.std(ddof=1), rel=0.3), measure


def test_a_failed_rival_is_not_a_win():
    one = {k: {"criteria": {"bic": bic}} for k, bic in enumerate([1, 5, 1, 2])}
    two = {k: {"criteria": {"bic": bic}} for k, bic in enumerate([2, 2, 2, 2])} | {2: {"error": "x"}}
    found = dict(measures.selections({"one": one, "two": two}))
    assert (found["one"][4:], found["two"][4:]) == ((2, 3), (1, 3))
    assert dict(measures.selections({"one": one, "two": {0: {"error": "x"}}}))["one"].replications == 0


def test_the_summary_follows_from_the_replications(undisturbed):
    bic = undisturbed.replications.query("n == '150'").pivot(index="replication", columns="fit", values="bic")
    rows = undisturbed.summary.query("n == '150' and fit == 'rasch'").set_index(["measure", "of"])
    assert rows.loc[("chosen", "bic"), "count"] == (bic["rasch"] < bic["2pl"]).sum()
    by_item = undisturbed.parameters.query("n == '150' and fit == 'rasch' and parameter == 'difficulty'")
    assert by_item["truth"].tolist() == pytest.approx(np.linspace(-1, 1, 5))
    assert rows.loc[("bias", "difficulty"), "value"] == pytest.approx(by_item["bias"].abs().mean())
    assert ("bias", "discrimination") not in rows.index
    assert mx.study.load(undisturbed.folder, replications=5).summary["replications"].max() == 5


def test_a_plot_shows_the_summary(undisturbed):
    from matplotlib import pyplot

    figure = undisturbed.plot("rmse", "difficulty")
    expected = undisturbed.summary.query("measure == 'rmse' and of == 'difficulty' and fit == 'rasch'")
    assert list(figure.axes[0].containers[0].lines[0].get_xdata()) == expected["value"].tolist()
    pyplot.close(figure)
    with pytest.raises(mx.MixirtError, match="Did you mean 'rmse'"):
        undisturbed.plot("rsme")


def test_classes_are_matched_and_put_on_the_true_scale(tmp_path):
    """The first true class is the smaller, so the fit numbers it 2 and takes the other's scale."""
    model = {
        "family": "2pl",
        "classes": 2,
        "shared": ["discrimination"],
        "class_on": ["x"],
        "trait_on": ["x"],
    }
    params = {"difficulty": ["even:-2,2", "even:2,-2"], "discrimination": 1.5, "shares": [0.35, 0.65]}
    params |= {"mean": [0, 0.5], "sd": [1, 1.3], "class_on": {"x": 0.6}, "trait_on": {"x": 0.4}}
    data = {"model": model, "params": params, "n": 6000, "items": 11, "covariates": {"x": "levels:0.5,0.5"}}
    spec = {"data": data, "fits": {"fit": {"model": model, "options": {"starts": 2}}}}
    results = mx.study.run(spec, tmp_path, replications=1, **QUICK)
    rows = results.estimates.query("upper - lower > 1e-9")
    assert set(rows["parameter"]) >= {"difficulty", "discrimination", "share", "mean", "class_on", "trait_on"}
    assert ((rows["estimate"] - rows["truth"]).abs() < rows["upper"] - rows["lower"]).all()
    assert value(results, "rmse", "difficulty") < 0.2
    assert value(results, "mean", "score_correlation") > 0.85


def test_linking_erases_the_bias_of_ignoring_a_zero_class(tmp_path):
    params = {"discrimination": 1, "difficulty": "even:-1,1", "zero_share": 0.5}
    data = {"model": {"family": "2pl", "zero_inflated": True}, "params": params, "n": 4000, "items": 8}
    spec = {"data": data, "replications": 2, "fits": {"fit": {}, "true": {"model": {"zero_inflated": True}}}}
    plain = mx.study.run(spec, tmp_path / "plain", **QUICK)
    linked = mx.study.run(spec | {"link": "mean-mean"}, tmp_path / "linked", **QUICK)
    assert value(plain, "bias", "discrimination") > 1 > 0.15 > value(linked, "bias", "discrimination")
    assert value(plain, "bias", "zero_share", "true") < 0.02
    assert plain.estimates["reported"].equals(linked.estimates["reported"])
    means = linked.estimates.groupby(["fit", "replication", "parameter"])[["truth", "estimate"]].mean()
    means = means.query("parameter in ('difficulty', 'discrimination')")
    assert np.allclose(means["truth"], means["estimate"])


def test_sampling_and_the_verdict_are_summarised(tmp_path):
    params = {"thresholds": "even:-1.5,1.5", "discrimination": 1.5}
    data = {"model": "graded", "params": params, "n": 400, "items": 4, "categories": 3}
    short = {"method": "mcmc", "options": {"chains": 1, "warmup": 50, "draws": 100}}
    verdict = {"method": "analyze", "options": {"family": "generating", "max_classes": 1}}
    spec = {"data": data, "fits": {"fit": short, "pcm": short | {"model": "pcm"}, "verdict": verdict}}
    results = mx.study.run(spec, tmp_path, replications=1, **QUICK)
    assert value(results, "chosen", "loo") + value(results, "chosen", "loo", "pcm") == 1
    assert value(results, "rmse", "threshold") < 0.3 and value(results, "coverage", "threshold") > 0.7
    assert value(results, "share", "finding=one population", "verdict") == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a resample may lack one of the classes
@pytest.mark.parametrize("half_width", [1, np.nan])
def test_the_reference_class_s_mean_counts_in_no_measure(half_width):
    def means(reference, error):
        fixed = [reference, "", "mean", 0.5, 0.5, 0.5, 0.5, 0.0]
        free = [3 - reference, "", "mean", 0, error, error - half_width, error + half_width, error]
        return {"values": {}, "redraws": 0, "estimates": [fixed, free]}

    records = {1: means(1, 0.2), 2: means(1, 0.4), 3: means(2, -0.1)}
    found = by_name(measures.measures(records))
    assert found["bias", "mean"].value == pytest.approx(0.2)
    assert found["mse", "mean"].value == pytest.approx(0.07)
    by_class = measures.by_parameter(records).set_index("class")
    assert by_class["replications"].to_dict() == {1: 1, 2: 2}
    assert by_class["bias"].to_dict() == pytest.approx({1: -0.1, 2: 0.3})
