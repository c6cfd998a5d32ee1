import pytest
from hypothesis import HealthCheck, settings

from discrimen.kernels import gate

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _new_gate(monkeypatch):
    """Or earlier tests could move a job to a kernel between two calls that a test compares to the bit."""
    monkeypatch.setattr(gate, "GATE", gate.Gate())


@pytest.fixture(params=["numpy", "compiled"])
def backend(request, monkeypatch):
    """Run a test on both paths, whatever the size of its input."""
    monkeypatch.setenv("DISCRIMEN_BACKEND", request.param)
    return request.param
