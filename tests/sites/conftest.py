import pytest

from partree.kernels import jit


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    jit.load_all()
    monkeypatch.chdir(tmp_path)
