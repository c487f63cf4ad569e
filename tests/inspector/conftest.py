import pytest

from foldline.session import vault


@pytest.fixture(autouse=True)
def patient_with_the_store(monkeypatch):
    """A busy machine must not pass for a store that is down."""
    monkeypatch.setattr(vault, "PATIENCE_SECONDS", 10)
