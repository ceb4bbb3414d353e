import pytest


@pytest.fixture(autouse=True)
def _strict(numerical_warnings_are_errors):
    """For every test in this folder."""
