import sys
import warnings
from pathlib import Path

import pytest

import mixirt as mx

sys.path.append(str(Path(__file__).parents[1] / "engine"))  # for its list of every kind of model


@pytest.fixture(autouse=True)
def _short_chains_may_warn_but_numbers_may_not():
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", mx.ConvergenceWarning)
    warnings.simplefilter("ignore", mx.DataNotice)
