import pyarrow as pa
import pytest

from partree.data.inference.kinds import infer_readings
from partree.data.inference.survey import Survey
from partree.errors import InputError


def test_a_refusal_at_sites_says_who_has_which_flag():
    survey = Survey()
    survey.add_cells(pa.array([*map(str, range(50)), "unknown"]), "north.csv")
    with pytest.raises(InputError, match=r"--categorical or --ignore$"):
        infer_readings({"x": survey})
    with pytest.raises(InputError, match="A site may pass --na, and only the coordinator"):
        infer_readings({"x": survey.without_cells("north")}, at_sites=True)
