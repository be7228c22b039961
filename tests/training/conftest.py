import pytest


@pytest.fixture
def briefly(monkeypatch):
    """For tests that read neither a run's picture nor its shortest wrong word, which are slow."""
    monkeypatch.setattr("crasp.training.results.Evaluation.plot", lambda self: None)
    monkeypatch.setattr("crasp.training.results.png", lambda figure: b"")
    monkeypatch.setattr("crasp.training.scores._shortest", lambda *arguments: None)
