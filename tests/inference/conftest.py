import pytest


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::mixirt.MixirtWarning"))
