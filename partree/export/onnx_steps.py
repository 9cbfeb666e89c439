"""The table of steps that an ONNX graph walks. One table holds all of a model's trees."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Column
from partree.export.logic import Among, Choice, Compare, Joined, Test

#: The least that a step takes in the file: its feature, cut, flag, place and three successors.
STEP_BYTES = 8 + 8 + 1 + 8 + 3 * 4


class Steps:
    """A step reads one cell, finds its slot, and goes to the step that the slot names.

    A number's slot is 0 up to the cut, 1 above it, and 2 if it is missing. A category's is its
    code, with one more for new words. The first steps are the outcomes, which lead to themselves.
    """

    def __init__(self, columns: list[Column], outcomes: int) -> None:
        self._places = {column.name: place for place, column in enumerate(columns)}
        self.outcomes = outcomes
        # Typed arrays, since a forest may have tens of millions of steps.
        self.feature, self.cut = array("q", [0]) * outcomes, array("d", [0]) * outcomes
        self.has_codes = array("b", [False]) * outcomes
        self.successors = array("i", np.arange(outcomes, dtype=np.int32).repeat(3).tobytes())
        self.starts = array("q", range(0, 3 * outcomes + 1, 3))  # of each step's successors

    @property
    def nbytes(self) -> int:
        tables = (self.feature, self.cut, self.has_codes, self.successors, self.starts)
        return sum(len(table) * table.itemsize for table in tables)

    def add(self, choice: Choice, ends: NDArray[np.int64]) -> int:
        """Returns the choice's first step. `ends` has the step for each of its outcomes."""
        step = int(ends[choice.otherwise])
        for test, then in reversed(choice.cases):
            step = self._put(test, self.add(then, ends), step)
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
        self.successors.frombytes(np.where(holds, passed, failed).astype(np.int32).tobytes())
        self.starts.append(len(self.successors))
        return len(self.cut) - 1
