import pytest
import tomli_w

import mixirt as mx


@pytest.fixture(scope="session")
def small_spec():
    return {
        "name": "small",
        "replications": 12,
        "data": {"model": "rasch", "items": 5, "params": {"difficulty": "even:-1,1"}},
        "conditions": {"n": [150, 300]},
        "fits": {"rasch": {"brief": True}, "2pl": {"model": "2pl", "brief": True}},
    }


@pytest.fixture(scope="session")
def small_file(small_spec, tmp_path_factory):
    path = tmp_path_factory.mktemp("spec") / "small.toml"
    path.write_text(tomli_w.dumps(small_spec))
    return path


@pytest.fixture(scope="session")
def undisturbed(small_spec, tmp_path_factory):
    """The small study, run in one go in this process."""
    return mx.study.run(small_spec, tmp_path_factory.mktemp("undisturbed"), workers=1, plots=False)
