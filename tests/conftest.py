import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=["numpy", "compiled"])
def backend(request, monkeypatch):
    """Run a test on both paths, whatever the size of its input."""
    monkeypatch.setenv("DISCRIMEN_BACKEND", request.param)
    return request.param
