import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def theta():
    """The paper's own parameters."""
    return {"xi": 2.0, "sigma": 0.5, "hurst": 0.7}
