import pytest

from tests import examples


@pytest.fixture
def data():
    return examples.simulated()


@pytest.fixture
def crabs():
    return examples.crabs()
