"""An ONNX graph that moves all rows through a table of steps, in a loop.

onnx_steps.py defines a *step*, and logic.py an *outcome*. ONNX's own tree operators cannot share a
subtree among tests, as surrogates and rules need. A forest puts the loop inside one over its trees,
so more trees only lengthen the tables.

A `str` that these functions pass around is the name of a tensor in the graph.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from partree.data.inference.categories import typed_classes
from partree.data.schema import Column, Schema
from partree.errors import InputError
from partree.export.logic import input_columns, logic_of
from partree.export.marks import Marks
from partree.export.onnx_steps import BRANCHES, STEP_BYTES, Steps
from partree.tree.answers import votes_by_node
from partree.tree.tree import TIE_FACTOR, Tree, shares_of
from partree.version import VERSION

_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
_MOST_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the operators


class _Graph:
    """The operators of one graph so far. `prefix` starts the names of their outputs."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, to_name: str = "", **attributes: Any) -> str:
        """Add an operator, and return its output's name. An input is a name, or a constant."""
        names = [
            each
            if isinstance(each, str)
            else self("Constant", value=numpy_helper.from_array(np.asarray(each)))
            for each in inputs
        ]
        output = to_name or f"{self.prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def onnx_bytes(trees: Sequence[Tree], schema: Schema, marks: Marks) -> bytes:
    columns = input_columns(trees, schema)
    underscores = ""  # they lead every name of ours, so that no column has the same
    while any(
        c.name.startswith(
            (f"{underscores}prediction", f"{underscores}probabilities", f"{underscores}/")
        )
        for c in columns
    ):
        underscores += "_"
    graph = _Graph(f"{underscores}/")
    cells = graph("Concat", *(_cells(graph, column, marks) for column in columns), axis=1)
    inputs = _declared(
        [
            (c.name, TensorProto.STRING if c.is_categorical else TensorProto.DOUBLE, ["rows"])
            for c in columns
        ]
    )
    room = _MOST_BYTES - sum(each.ByteSize() for each in (*graph.nodes, *inputs))
    if len(trees) == 1:
        outputs = _one_tree(graph, trees[0], schema, cells, underscores, room)
    else:
        outputs = _mean_of_trees(graph, trees, schema, cells, underscores, room)
    name = "tree" if len(trees) == 1 else "forest"
    whole = helper.make_graph(graph.nodes, name, inputs, _declared(outputs))
    origin = {"producer_name": "partree", "producer_version": VERSION}
    model = helper.make_model_gen_version(whole, opset_imports=_OPSETS, **origin)
    return bytes(model.SerializeToString())


def _one_tree(
    graph: _Graph, tree: Tree, schema: Schema, cells: str, underscores: str, room: int
) -> list[Any]:
    """Add a tree's walk and its outputs, and return each output's (name, type, shape).

    `cells` is the (rows, columns) input, and `room` is the bytes left for tables in the file.
    """
    logic = logic_of(tree, schema, "onnx")
    steps = Steps(logic.columns, len(logic.counts))
    first_step = steps.add(logic.choice, np.arange(steps.outcomes))
    _check_size(steps.nbytes + logic.predictions.nbytes + 8 * logic.counts.size, room)
    start = numpy_helper.from_array(np.array([first_step], np.int32))
    first = graph("ConstantOfShape", graph("Shape", logic.columns[0].name), value=start)
    ends = _walk(graph, steps, cells, first)
    tables = {"prediction": np.array(logic.predictions.to_numpy(zero_copy_only=False))}
    if not tree.numbers:
        tables["probabilities"] = shares_of(logic.counts)
    return [_looked_up(graph, table, ends, underscores + name) for name, table in tables.items()]


def _mean_of_trees(
    graph: _Graph, trees: Sequence[Tree], schema: Schema, cells: str, underscores: str, room: int
) -> list[Any]:
    """Do for a forest what `_one_tree` does for a tree.

    The arithmetic is that of `Voters`, so that the shares agree to the last bit.
    """
    target = schema.target
    rows = graph("Shape", cells, end=1)
    steps, roots, votes = _forest_tables(trees, schema, room - sum(map(len, target.classes)) * 4)
    body = _Graph(f"{graph.prefix}trees/")
    number, went_on, so_far = (body.prefix + name for name in ("number", "went_on", "total"))
    ends = _walk(body, steps, cells, body("Expand", body("Gather", roots, number), rows))
    shape = ["rows", votes.shape[1]]
    inputs = [
        (number, TensorProto.INT64, []),
        (went_on, TensorProto.BOOL, []),
        (so_far, TensorProto.DOUBLE, shape),
    ]
    outputs = [
        (body("Identity", went_on), TensorProto.BOOL, []),
        (body("Add", so_far, body("Gather", votes, ends)), TensorProto.DOUBLE, shape),
    ]
    add_tree = helper.make_graph(body.nodes, "add_tree", _declared(inputs), _declared(outputs))
    zeros = graph("Expand", 0.0, graph("Concat", rows, [votes.shape[1]], axis=0))
    total = graph("Loop", len(trees), True, zeros, body=add_tree)
    if target.is_numeric:
        total = graph("Squeeze", total, [1])
        means = graph("Div", total, float(len(trees)), to_name=f"{underscores}prediction")
        return [(means, TensorProto.DOUBLE, ["rows"])]
    shares = graph("Div", total, float(len(trees)), to_name=f"{underscores}probabilities")
    largest = graph("ReduceMax", shares, axes=[1])
    # Expanded, since onnxruntime drops a product with a constant that is this near to 1.
    least = graph("Mul", largest, graph("Expand", TIE_FACTOR, graph("Shape", largest)))
    is_likeliest = graph("Cast", graph("GreaterOrEqual", shares, least), to=TensorProto.INT32)
    places = graph("ArgMax", is_likeliest, axis=1, keepdims=0)
    labels = np.array(typed_classes(target).to_numpy(zero_copy_only=False))
    return [
        _looked_up(graph, labels, places, f"{underscores}prediction"),
        (shares, TensorProto.DOUBLE, shape),
    ]


def _forest_tables(
    trees: Sequence[Tree], schema: Schema, room: int
) -> tuple[Steps, NDArray[np.int32], NDArray[np.float64]]:
    """Return the steps, each tree's first step, and the votes: (all leaves, classes or 1)."""
    leaves = sum(int(tree.is_leaf.sum()) for tree in trees)
    vote_bytes = 8 * leaves * max(len(schema.target.classes), 1)
    # A lower bound first, since making the steps of such a forest would take many minutes.
    _check_size(vote_bytes + STEP_BYTES * sum(map(len, trees)), room)
    steps = Steps(input_columns(trees, schema), leaves)
    roots, earlier_leaves = [], 0
    for tree in trees:
        assert tree.unseen != "stay"  # so every row ends at a leaf
        ends = earlier_leaves + tree.is_leaf.cumsum() - 1
        roots.append(steps.add(logic_of(tree, schema, "onnx").choice, ends))
        earlier_leaves = int(ends[-1]) + 1
        _check_size(vote_bytes + steps.nbytes + 4 * len(trees), room)
    votes = np.concatenate([votes_by_node(tree)[tree.is_leaf] for tree in trees])
    return steps, np.array(roots, np.int32), votes


def _check_size(needed: int, room: int) -> None:
    if needed > room:
        raise InputError(
            "an ONNX file holds at most 2 GB, and this model needs more. Train fewer or smaller "
            "trees, or use --format pmml"
        )


def _looked_up(graph: _Graph, table: NDArray[Any], places: str, name: str) -> Any:
    """Add the output `name`, which is table[places], and return its (name, type, shape)."""
    graph("Gather", table, places, to_name=name)
    return name, helper.np_dtype_to_tensor_dtype(table.dtype), ["rows", *table.shape[1:]]


def _walk(graph: _Graph, steps: Steps, cells: str, first: str) -> str:
    """Add the loop that takes each row from its `first` step to its outcome: (rows)."""
    return graph("Loop", "", True, first, body=_loop_body(steps, cells, f"{graph.prefix}loop/"))


def _cells(graph: _Graph, column: Column, marks: Marks) -> str:
    """Add one column's input as doubles: (rows, 1).

    A category becomes its code. Missing has the code after the last category, and a new word the
    next. A missing number becomes NaN.
    """
    values = column.name
    if column.is_categorical:
        if "" in column.categories:
            raise InputError(
                f"in ONNX empty text is missing, and {column.name!r} has it as a category"
            )
        missing = sorted({"", *marks.words}.difference(column.categories))
        codes = graph(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=[*column.categories, *missing],
            values_int64s=[*range(column.missing_code), *[column.missing_code] * len(missing)],
            default_int64=column.n_codes,
        )
        values = graph("Cast", codes, to=TensorProto.DOUBLE)
    else:
        for number in marks.values(column):
            values = graph("Where", graph("Equal", values, number), np.nan, values)
    return graph("Unsqueeze", values, [1])


def _loop_body(steps: Steps, cells: str, prefix: str) -> Any:
    """Build the graph that moves every row one step, and says whether any has further to go."""
    graph, step = _Graph(prefix), f"{prefix}step"
    columns = graph("Unsqueeze", graph("Gather", steps.column, step), [1])
    values = graph("Squeeze", graph("GatherElements", cells, columns, axis=1), [1])
    cuts = graph("Gather", steps.cut, step)
    wide_step = graph("Cast", step, to=TensorProto.INT64)
    is_above = graph("Cast", graph("Greater", values, cuts), to=TensorProto.INT64)
    branches = graph("Where", graph("IsNaN", values), np.int64(2), is_above)
    if steps.keys:  # no value is above a NaN cut, so a test of categories has branch 0 so far
        branches = graph("Add", branches, _is_listed(graph, steps, wide_step, values, cuts))
    places = graph("Add", graph("Mul", wide_step, np.int64(BRANCHES)), branches)
    following = graph("Gather", steps.successors, places)
    # The extra zero gives a batch of no rows a maximum.
    latest = graph(
        "ReduceMax", graph("Concat", following, np.zeros(1, np.int32), axis=0), keepdims=0
    )
    goes_on = graph("GreaterOrEqual", latest, np.int32(steps.outcomes))
    inputs = [
        (f"{prefix}turn", TensorProto.INT64, []),
        (f"{prefix}went_on", TensorProto.BOOL, []),
        (step, TensorProto.INT32, ["rows"]),
    ]
    outputs = [(goes_on, TensorProto.BOOL, []), (following, TensorProto.INT32, ["rows"])]
    return helper.make_graph(graph.nodes, "step", _declared(inputs), _declared(outputs))


def _is_listed(graph: _Graph, steps: Steps, step: str, values: str, cuts: str) -> str:
    """Add a look-up that gives 1 for each row whose step lists its category, and else 0."""
    # A step that tests a number has no keys, so any code will do for it.
    codes = graph("Cast", graph("Where", graph("IsNaN", cuts), values, 0.0), to=TensorProto.INT64)
    keys = graph("Add", graph("Mul", step, np.int64(steps.stride)), codes)
    is_listed = graph("LabelEncoder", keys, domain="ai.onnx.ml", default_int64=0)
    # Added in place, since `make_node` would first make a Python list of millions of keys.
    add = graph.nodes[-1].attribute.add
    add(name="keys_int64s", type=AttributeProto.INTS).ints.extend(steps.keys)
    add(name="values_int64s", type=AttributeProto.INTS).ints.extend(repeat(1, len(steps.keys)))
    return is_listed


def _declared(tensors: list[Any]) -> list[Any]:
    """Declare a graph's inputs or outputs, from each one's (name, type, shape)."""
    return [helper.make_tensor_value_info(*each) for each in tensors]
