import warnings

import pytest

import mixirt as mx


@pytest.fixture(autouse=True)
def _numerical_warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", mx.MixirtWarning)
        yield
