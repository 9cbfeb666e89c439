import warnings

import pytest

from partree import PartreeWarning
from tests.data.tables import as_text


@pytest.fixture
def save(tmp_path):
    """Writes bytes, text, or a dict of columns as CSV, and gives the path."""

    def write(content, name="data.csv"):
        content = as_text(content) if isinstance(content, dict) else content
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", PartreeWarning)
        yield
