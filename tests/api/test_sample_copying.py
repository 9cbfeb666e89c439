import numpy as np
import pytest

from partree import InputError
from partree.api.sampling import copy_rows
from partree.data.readers.frames import Frame


@pytest.mark.parametrize("rows_drawn_from", [2, 4])
def test_data_whose_rows_changed_since_the_draw_is_refused(tmp_path, rows_drawn_from):
    with pytest.raises(InputError):
        copy_rows([Frame({"x": [1, 2, 3]})], np.ones(rows_drawn_from, bool), tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_a_copy_to_train_on_keeps_its_text(tmp_path):
    copy_rows([Frame({"y": ["=1", "a"]})], np.array([True, False]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "y\n=1\n"
