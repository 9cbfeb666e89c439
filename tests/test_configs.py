import pytest

from partree import InputError
from partree.configs import path_from, patterns_from, read_toml


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("na = " + "[" * 100_000 + "]" * 100_000, "nested too deeply"),
        ("na = " + "{a=" * 50 + "1" + "}" * 50, "nested too deeply"),
        ("na" + ".a" * 100_000 + " = 1", "nested too deeply"),
        ('output = "a\\u0000"', "null character"),
    ],
    ids=["lists", "tables", "dotted key", "null"],
)
def test_what_is_no_config_is_refused(text, cause, tmp_path):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_toml(tmp_path / "config.toml")


def test_a_name_that_no_file_can_have_is_refused(tmp_path):
    with pytest.raises(InputError, match="too long"):
        path_from(tmp_path, "x" * 5000)


def test_a_tilde_that_names_no_user_is_part_of_the_name(tmp_path):
    assert patterns_from(tmp_path, "~$rows.csv") == [str(tmp_path / "~$rows.csv")]
