"""An ONNX graph that moves all rows through a table of steps, in a loop.

ONNX's own tree operators cannot share a subtree among tests, as surrogates and rules need.
"""

import math
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from partree.data.schema import Column, Schema
from partree.errors import InputError
from partree.export.logic import Among, Choice, Compare, Joined, Logic, Test, logic_of
from partree.export.marks import Marks
from partree.tree.tree import Tree, shares_of
from partree.version import VERSION

_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]


class _Steps:
    """A step reads one cell, finds its slot, and goes to the step that the slot names.

    A number's slot is 0 up to the cut, 1 above it, and 2 if it is missing. A category's is its
    code, with one more for new words. The first steps are the outcomes, which lead to themselves.
    """

    def __init__(self, logic: Logic) -> None:
        self._places = {column.name: place for place, column in enumerate(logic.columns)}
        self.outcomes = len(logic.counts)
        self.feature, self.cut = [0] * self.outcomes, [0.0] * self.outcomes
        self.has_codes = [False] * self.outcomes
        self.successors = [np.full(3, outcome, np.int32) for outcome in range(self.outcomes)]
        self.first = self._choose(logic.choice)

    def _choose(self, choice: Choice) -> int:
        step = choice.otherwise
        for test, then in reversed(choice.cases):
            step = self._put(test, self._choose(then), step)
        return step

    def _put(self, test: Test, passed: int, failed: int) -> int:
        if isinstance(test, Joined):
            is_and = test.operator == "and"
            step = passed if is_and else failed
            for part in reversed(test.tests):
                step = self._put(part, step, failed) if is_and else self._put(part, passed, step)
            return step
        column, cut = test.column, 0.0
        is_missing = np.arange(column.n_codes + 1) == column.missing_code
        is_missing = is_missing if column.is_categorical else np.arange(3) == 2
        if isinstance(test, Compare):
            is_cut = test.operator in ("<=", ">")
            cut = test.value if is_cut else math.nextafter(test.value, -math.inf)
            holds = np.arange(3) == test.operator.startswith(">")
        elif isinstance(test, Among):
            words = set(test.words)
            is_listed = np.array([each in words for each in (*column.categories, None, None)])
            holds = (is_listed == test.is_inside) & ~is_missing
        else:
            holds = is_missing == test.is_missing
        self.feature.append(self._places[column.name])
        self.cut.append(cut)
        self.has_codes.append(column.is_categorical)
        self.successors.append(np.where(holds, passed, failed).astype(np.int32))
        return len(self.cut) - 1


class _Graph:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, to_name: str = "", **attributes: Any) -> str:
        """An input is a name, or else a constant."""
        names = [
            each
            if isinstance(each, str)
            else self("Constant", value=numpy_helper.from_array(np.asarray(each)))
            for each in inputs
        ]
        output = to_name or f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def onnx_bytes(tree: Tree, schema: Schema, marks: Marks) -> bytes:
    logic = logic_of(tree, schema, "onnx")
    steps, mark = _Steps(logic), ""  # which keeps our names apart from the columns'
    while any(
        c.name.startswith((f"{mark}prediction", f"{mark}probabilities", f"{mark}/"))
        for c in logic.columns
    ):
        mark += "_"
    graph = _Graph(f"{mark}/")
    cells = graph("Concat", *(_cells(graph, column, marks) for column in logic.columns), axis=1)
    start = numpy_helper.from_array(np.array([steps.first], np.int32))
    first = graph("ConstantOfShape", graph("Shape", logic.columns[0].name), value=start)
    ends = graph("Loop", "", True, first, body=_loop_body(steps, cells, f"{mark}/loop/"))
    predictions = np.array(logic.predictions.to_numpy(zero_copy_only=False))
    tables = {"prediction": predictions}
    if not tree.numbers:
        tables["probabilities"] = shares_of(logic.counts)
    outputs = [
        (
            graph("Gather", table, ends, to_name=mark + name),
            helper.np_dtype_to_tensor_dtype(table.dtype),
            ["rows", *table.shape[1:]],
        )
        for name, table in tables.items()
    ]
    inputs = [
        (c.name, TensorProto.STRING if c.is_categorical else TensorProto.DOUBLE, ["rows"])
        for c in logic.columns
    ]
    whole = helper.make_graph(graph.nodes, "tree", _declared(inputs), _declared(outputs))
    origin = {"producer_name": "partree", "producer_version": VERSION}
    model = helper.make_model_gen_version(whole, opset_imports=_OPSETS, **origin)
    return bytes(model.SerializeToString())


def _cells(graph: _Graph, column: Column, marks: Marks) -> str:
    """(rows, 1), as doubles."""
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
        for mark in marks.values(column):
            values = graph("Where", graph("Equal", values, mark), np.nan, values)
    return graph("Unsqueeze", values, [1])


def _loop_body(steps: _Steps, cells: str, prefix: str) -> Any:
    graph, step = _Graph(prefix), f"{prefix}step"
    features = graph("Unsqueeze", graph("Gather", steps.feature, step), [1])
    values = graph("Squeeze", graph("GatherElements", cells, features, axis=1), [1])
    is_above = graph(
        "Cast", graph("Greater", values, graph("Gather", steps.cut, step)), to=TensorProto.DOUBLE
    )
    by_cut = graph("Where", graph("IsNaN", values), 2.0, is_above)
    slots = graph("Where", graph("Gather", steps.has_codes, step), values, by_cut)
    firsts = np.cumsum([0, *map(len, steps.successors)])
    places = graph("Add", graph("Gather", firsts, step), graph("Cast", slots, to=TensorProto.INT64))
    following = graph("Gather", np.concatenate(steps.successors), places)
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


def _declared(tensors: list[Any]) -> list[Any]:
    return [helper.make_tensor_value_info(*each) for each in tensors]
