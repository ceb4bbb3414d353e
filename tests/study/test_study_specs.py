import re

import pytest

import mixirt as mx
from mixirt.study.dry_run import dry_run
from mixirt.study.loading import read_spec
from mixirt.study.plan import conditions_of
from mixirt.study.spec import merged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replicatons": 5}, "no setting 'replicatons'. Did you mean 'replications'?"),
        ({"replications": 0}, "replications: it should be greater than or equal to 1, not 0"),
        ({"version": 2}, "version: it should be 1"),
        ({"link": "mean"}, "'none' or 'mean-mean'"),
        ({"data": {"standardize": True}}, "Did you mean 'standardise'?"),
        ({"data": {"params": {"dificulty": 1}}}, "Did you mean 'difficulty'?"),
        ({"data": {"params": {"difficulty": [0, 1]}}}, "items is 5, but difficulty does not hold that many"),
        ({"data": {"params": {"difficulty": "even:1"}}}, "'even:FIRST,LAST'"),
        ({"data": {"params": {"difficulty": "__import__('os').getcwd()"}}}, "There is no distribution"),
        ({"data": {"trait": "gama:2"}}, "Did you mean 'gamma'?"),
        ({"data": {"trait": {"theta": [1, 0], "density": [1, 1]}}}, "theta (increasing)"),
        ({"data": {"model": {"trait_on": ["age"]}}}, "The model depends on age"),
        ({"data": {"missing": float("nan")}}, "cannot be stored"),
        ({"conditions": {"n": ["many"]}}, "the data of [n=many], n: it should be a valid integer"),
        ({"conditions": {"n": [100, 100]}}, "repeats a value"),
        ({"conditions": {"n": []}}, "must be a list of plain values"),
        ({"conditions": {"size": [1]}}, "no setting 'size'"),
        ({"conditions": {"value": {"a": {}}}}, "cannot be called 'value'"),
        ({"conditions": {"x": {"a": {"fits": {"rash": {}}}}}}, "Did you mean 'rasch'?"),
        ({"fits": {"2pl": {"methd": "ml"}}}, "fits.2pl: there is no setting 'methd'"),
        ({"fits": {"2pl": {"model": {"clases": 2}}}}, "Did you mean 'classes'?"),
        ({"fits": {"2pl": {"model": {"shared": ["q9"], "classes": 2}}}}, "q9"),
        ({"fits": {"2pl": {"model": {"trait_on": ["age"]}}}}, "The data have no age"),
        ({"fits": {"2pl": {"options": {"start": 3}}}}, "Did you mean 'starts'?"),
        ({"fits": {"2pl": {"options": {"starts": 0}}}}, "starts must be a whole number"),
        ({"fits": {"2pl": {"method": "mcmc", "options": {"draws": "many"}}}}, "draws must be a whole number"),
        ({"fits": {"2pl": {"method": "analyze"}}}, "takes no model"),
        ({"fits": {"2pl": {"when": {"n": 151}}}}, "n has no level '151'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_stored(small_spec, tmp_path, change, message):
    with pytest.raises(mx.MixirtError, match=re.escape(message)):
        mx.study.run(merged(small_spec, change), tmp_path / "out", workers=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"replicates": 3}, "Did you mean 'replications'?"),
        ({"variant": "big"}, "no variant 'big'"),
        ({"only": {"fit": "3pl"}}, "fit has no level '3pl'"),
        ({"functions": {"rasch": len}}, "both a fit and a function"),
        ({"functions": [len]}, "must map names to functions"),
        ({"scheduler": ""}, "a host and port"),
        ({"scheduler": "tcp://127.0.0.1:1", "workers": 2}, "one or the other"),
    ],
)
def test_a_bad_keyword_is_named(small_spec, tmp_path, keywords, message):
    with pytest.raises(mx.MixirtError, match=re.escape(message)):
        mx.study.run(small_spec, tmp_path, **keywords)


def test_a_missing_or_broken_file_is_refused(tmp_path):
    with pytest.raises(mx.MixirtError, match="sen2016-2 and wall2015"):
        read_spec("wall2016")
    (tmp_path / "bad.toml").write_text("n = ")
    with pytest.raises(mx.MixirtError, match="not valid TOML"):
        read_spec(tmp_path / "bad.toml")


def test_levels_change_data_and_fits(small_spec):
    conditions = {
        "params.zero_share": [0.2, 0.4],
        "effort": {"low": {}, "high": {"fits": {"2pl": {"options": {"starts": 9}}}}},
    }
    spec = merged(small_spec, {"conditions": conditions, "fits": {"rasch": {"when": {"n": 150}}}})
    first, *_, before, last = conditions_of(read_spec(spec))
    assert last.labels == {"n": "300", "params.zero_share": "0.4", "effort": "high"}
    assert last.data.params == {"difficulty": "even:-1,1", "zero_share": 0.4}
    assert list(first.fits) == ["rasch", "2pl"] and list(last.fits) == ["2pl"]
    assert (before.fits["2pl"].options, last.fits["2pl"].options) == ({}, {"starts": 9})
    assert first.seed_for(1) != before.seed_for(1) == last.seed_for(1) != last.seed_for(2)


def test_the_shipped_studies_have_the_papers_cells():
    one, two, wall = (conditions_of(read_spec(name)) for name in ("sen2016-1", "sen2016-2", "wall2015"))
    published = [c for c in one + two if "standardised" not in c.name]
    assert 2 * 50 * len(published) == 13_200
    assert [len(condition.fits) for condition in wall] == [3, 3, 4]
    crossed = conditions_of(read_spec("sen2016-2", "full-cross"))
    assert 2 * len(crossed) == 432
    assert crossed[2].fitted_model(crossed[2].fits["two-class"]).family == "3pl"
    assert crossed[2].seed_for(1) == two[0].seed_for(1)
    for condition in [*one[-7:], *two[:6], *wall, one[30], crossed[2]]:
        dry_run(condition)
