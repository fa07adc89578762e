import pytest

from tests.watch.job import listening


@pytest.fixture
def inbox(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with listening() as inbox:
        yield inbox
