import re

import pytest

from partree.cli import flags
from partree.options import flag_of
from partree.sites.drafting import DEFAULT_DEPTH
from tests.fuzz.harness import command


def help_of(name, capsys):
    assert command(name, "--help") == 0
    return capsys.readouterr().out


def test_train_lists_every_flag_and_its_choices_in_100_columns(capsys):
    text = help_of("train", capsys)
    assert {flag_of(name) for name in flags.ALL} <= set(re.findall(r"--[a-z-]+", text))
    assert "reduced-error" in text
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("name", "depth"), [("agreement", DEFAULT_DEPTH), ("sites", "none"), ("coordinator", "none")]
)
def test_the_commands_of_sites_offer_only_what_sites_can_do(capsys, name, depth):
    text = help_of(name, capsys)
    assert re.search(r"--max-depth N[^[]*\[default: (\w+)\]", text)[1] == str(depth)
    assert not re.search("cart|c45|public|reduced-error", text)
