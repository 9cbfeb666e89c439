import pyarrow as pa
import pyarrow.csv
import pytest

from partree.kernels import jit
from tests.tables import large_mixed


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    jit.load_all()
    path = tmp_path_factory.mktemp("data") / "rows.csv"
    pyarrow.csv.write_csv(pa.table(large_mixed(3000)), path)
    return path


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
