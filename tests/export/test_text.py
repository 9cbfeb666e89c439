"""Text for people counts what it draws, and stays in proportion to the tree."""

import functools
import re

import numpy as np
import pytest

import partree
from partree.api.for_commands import describe_size

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@functools.cache
def chain(depth):
    """Classes alternate, so each split parts one row from the rest."""
    table = {"x": np.arange(depth + 1.0), "class": np.arange(depth + 1) % 2}
    model = partree.train(table, "class", prune="none")
    assert model.depth == depth
    return model, table


@functools.cache
def rare_event():
    """Only rows that are high in all three columns have the event."""
    columns = np.random.default_rng(0).integers(4, size=(3, 1000))
    return partree.train(dict(zip("xyz", columns, strict=True), y_=columns.min(axis=0) > 1), "y_")


def test_the_summary_counts_the_nodes_and_leaves_that_are_drawn():
    model = rare_event()
    assert (model.nodes, model.leaves) == (4, 1)
    assert len(model.export("text").splitlines()) == 7
    assert len(model.export("rules").splitlines()) == 4
    assert describe_size(model) == "7 nodes, 4 leaves, depth 3"
    assert "... 6 nodes below" in model.export("text", depth=0)
    assert '"7 nodes, 4 leaves, depth 3"' in model.export("html")
    assert "7 nodes, 4 leaves, depth 3, shown to depth 1" in model.export("html", depth=1)


def test_the_summary_of_one_leaf():
    assert describe_size(chain(0)[0]) == "1 node, 1 leaf, depth 0"


@pytest.mark.parametrize("name", ["text", "rules", "dot", "svg", "html"])
def test_no_view_says_that_rows_were_removed(name):
    assert "removed" not in rare_event().export(name)


@pytest.mark.parametrize("name", ["text", "brief", "rules", "explain", "dot", "svg", "html"])
def test_twice_the_depth_takes_twice_the_space(name):
    def size(model, table):
        if name == "explain":
            return sum(map(len, model.explain(table)))
        return len(str(model) if name == "brief" else model.export(name))

    assert size(*chain(640)) < 2.2 * size(*chain(320))


def test_every_line_of_a_deep_tree_tells_its_depth():
    depths = []
    for line in chain(320)[0].export("text").splitlines():
        named = re.match(r"\[depth (\d+)\] ", line)
        depths.append(int(named[1]) if named else line.count("|"))
    assert sorted(depths) == sorted([0, *range(1, 321), *range(1, 321)])
