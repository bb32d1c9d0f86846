import pytest

from yawgate import Tracker


@pytest.fixture(scope="session")
def tracker(estimator):
    """A calibrator reads only its model and orientation."""
    return Tracker(estimator)
