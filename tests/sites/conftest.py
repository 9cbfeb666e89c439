import pyarrow as pa
import pytest

from partree.kernels import jit
from tests.tables import large_mixed


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    jit.load_all()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def table():
    """In order of a column, so that sites see different values and categories."""
    columns = {name: pa.array(v, from_pandas=True) for name, v in large_mixed(2000).items()}
    columns["narrow"] = columns["narrow"].cast(pa.float64())
    return pa.table(columns).sort_by("word")
