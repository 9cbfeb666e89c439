"""The table of steps that an ONNX graph walks. One table holds all of a model's trees.

A *step* tests one cell of a row, and has three *successors*: the steps to go to next.

    branch    a number               a category
    0         up to the step's cut   not listed by the step
    1         above the cut          listed
    2         missing                not used: missing has a code, which a step may list

The first steps stand for the model's outcomes. They lead to themselves, so a row stays there.
"""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Column
from partree.export.logic import Among, Choice, Compare, Joined, Missing, Test

BRANCHES = 3
#: The least that a step takes in the file: its column, its cut and its successors.
STEP_BYTES = 8 + 8 + 4 * BRANCHES


class Steps:
    """The steps so far. `columns` are the graph's inputs, and `outcomes` is a count."""

    def __init__(self, columns: list[Column], outcomes: int) -> None:
        self._places = {column.name: place for place, column in enumerate(columns)}
        self._codes = {
            column.name: {word: code for code, word in enumerate(column.categories)}
            for column in columns
        }
        self.outcomes = outcomes
        # Typed arrays, since a forest may have tens of millions of steps.
        self.column = array("q", [0]) * outcomes  # as a place among the inputs
        self.cut = array("d", [0]) * outcomes  # NaN in a test of categories
        self.successors = array("i", np.arange(outcomes, dtype=np.int32).repeat(BRANCHES).tobytes())
        # Each category that a step lists is one key: step * stride + code. So a test takes room
        # only for its own categories, however many its column has.
        self.keys = array("q")
        self.stride = max(column.n_codes for column in columns) + 1  # a new word has a code too
        self._key_bytes = 0

    @property
    def nbytes(self) -> int:
        """The room that the steps take in the file, or slightly more."""
        return STEP_BYTES * len(self.cut) + self._key_bytes

    def add(self, choice: Choice, ends: NDArray[np.int64]) -> int:
        """Add a choice's steps, and return its first. `ends` has the step of each outcome."""
        step = int(ends[choice.otherwise])
        for test, then in reversed(choice.cases):
            step = self._add_test(test, self.add(then, ends), step)
        return step

    def _add_test(self, test: Test, passed: int, failed: int) -> int:
        """Add steps that go to `passed` if the test holds, else to `failed`. Return the first."""
        if isinstance(test, Joined):
            step = passed if test.operator == "and" else failed
            for part in reversed(test.tests):
                if test.operator == "and":
                    step = self._add_test(part, step, failed)
                else:
                    step = self._add_test(part, passed, step)
            return step
        step = len(self.cut)
        if isinstance(test, Compare):
            is_cut = test.operator in ("<=", ">")
            cut = test.value if is_cut else math.nextafter(test.value, -math.inf)
            is_above = test.operator in (">", ">=")
            holds = (not is_above, is_above, False)
        elif isinstance(test, Missing) and not test.column.is_categorical:
            cut = 0.0
            holds = (not test.is_missing, not test.is_missing, test.is_missing)
        else:
            cut = math.nan
            codes, holds_if_listed = self._listed_codes(test)
            self._add_keys(step, codes)
            holds = (not holds_if_listed, holds_if_listed, False)
        self.column.append(self._places[test.column.name])
        self.cut.append(cut)
        self.successors.extend(passed if each else failed for each in holds)
        return step

    def _listed_codes(self, test: Among | Missing) -> tuple[list[int], bool]:
        """Return the codes that a test of categories lists, and whether it holds for them."""
        missing = test.column.missing_code
        if isinstance(test, Missing):
            return [missing], test.is_missing
        code_of = self._codes[test.column.name]
        codes = [code_of[word] for word in test.words]
        return (codes, True) if test.is_inside else ([*codes, missing], False)

    def _add_keys(self, step: int, codes: list[int]) -> None:
        first = step * self.stride
        self.keys.extend(first + code for code in codes)
        # protobuf writes 7 bits of a key in a byte. Its tag and its value take 3 more.
        self._key_bytes += len(codes) * (math.ceil((first + self.stride).bit_length() / 7) + 3)
