import warnings

import pytest

import mixirt as mx


@pytest.fixture(autouse=True)
def _short_chains_may_warn_but_numbers_may_not():
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", mx.ConvergenceWarning)
    warnings.simplefilter("ignore", mx.DataNotice)
