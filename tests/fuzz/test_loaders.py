import pytest

from tests.fuzz.harness import fuzz, target_named, target_names


@pytest.mark.parametrize(
    ("seed", "length"), [(0, 1), pytest.param(1, 4, marks=pytest.mark.thorough)]
)
@pytest.mark.parametrize("name", target_names())
def test_damaged_files_are_loaded_right_or_refused(name, seed, length, tmp_path):
    target = target_named(name)
    tally = fuzz(target.samples, length * target.QUICK_INPUTS, tmp_path, seed)
    assert not tally.failures, str(tally)
    assert tally.refused
