"""Tally the rows whose labels a model lacks, in bounded memory however many labels there are."""

import math
from contextlib import suppress

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.data.inference.categories import are_integers, in_sorted_order, loose_form
from partree.data.inference.words import Words
from partree.data.loading.distinct import DistinctCount
from partree.data.schema import Target
from partree.kernels.arrays import Floats

Label = str | int | float | bool

MOST_LISTED = 1000  # past this many they are pooled, as the confusion matrix grows by the square
_MOST_COUNTED = 2**20  # past this many, their number is estimated


class PackedUnseen(msgspec.Struct):
    """`UnseenClasses`, as a message."""

    rows: int
    predicted: list[float]
    by_label: list[tuple[Label, list[float]]]
    distinct: DistinctCount
    example: Label | None


class UnseenClasses:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.rows = 0
        #: Of all these rows, the weight that was predicted as each of the model's classes.
        self.predicted = np.zeros(len(target.classes))
        # The same for each label, while there are at most MOST_LISTED.
        self._by_label: dict[Label, Floats] = {}
        self._distinct = DistinctCount(kept=_MOST_COUNTED)
        self.example: Label | None = None

    def add(self, labels: Words, predicted: NDArray[np.int64], weights: Floats) -> None:
        """Count rows whose labels the model lacks, by label and by their predicted class."""
        used, places = np.unique(labels.indices, return_inverse=True)
        distinct = [self._typed(word) for word in labels.distinct.take(used).to_pylist()]
        if self.example is None:
            self.example = distinct[places[0]]
        self.rows += len(predicted)
        self.predicted += np.bincount(predicted, weights, len(self.predicted))
        self._distinct.add(map(str, distinct))
        if self.count > MOST_LISTED:
            self._by_label.clear()
            return
        counts = np.zeros((len(distinct), len(self.predicted)))
        np.add.at(counts, (places, predicted), weights)
        for label, own in zip(distinct, counts, strict=True):
            self._by_label[label] = self._by_label.get(label, 0) + own

    def packed(self) -> PackedUnseen:
        by_label = [(label, own.tolist()) for label, own in self._by_label.items()]
        predicted = self.predicted.tolist()
        return PackedUnseen(self.rows, predicted, by_label, self._distinct, self.example)

    def absorb(self, later: PackedUnseen) -> None:
        if self.example is None:
            self.example = later.example
        self.rows += later.rows
        self.predicted += later.predicted
        self._distinct.absorb(later.distinct)
        if self.count > MOST_LISTED:
            self._by_label.clear()
            return
        for label, own in later.by_label:
            self._by_label[label] = self._by_label.get(label, 0) + np.array(own)

    @property
    def count(self) -> int:
        """The number of labels. Past 2**20 it is an estimate, with a standard error of 0.1%."""
        return round(self._distinct.estimate())

    def confusion_rows(self) -> dict[Label | None, Floats]:
        """Return each label's row of the confusion matrix, in sorted order.

        If there are too many labels to list, the one key None stands for them all.
        """
        if self.count > MOST_LISTED:
            return {None: self.predicted}
        by_word = {str(label): label for label in self._by_label}
        return {by_word[word]: self._by_label[by_word[word]] for word in in_sorted_order(by_word)}

    def _typed(self, word: str) -> Label:
        """Cast a label to the type of the model's classes if it fits, so 7 and 7.0 are one."""
        if self._target.type == "text":
            return word
        plain = loose_form(word, self._target.classes)
        if self._target.type == "boolean":
            return {"0": False, "1": True}.get(plain, word)
        if self._target.type == "integer":
            return int(plain) if are_integers([plain]) else word
        with suppress(ValueError):
            if math.isfinite(float(plain)):  # JSON has no infinity
                return float(plain)
        return word
