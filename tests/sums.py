"""Grow and compare trees whose nodes have sums: regressions, and those with weights."""

from dataclasses import replace
from unittest import mock

import partree
from partree.data.loading import shards as loading
from partree.data.targets.rounding import agree_on_rounding
from tests import oracle


def grow(table, **options):
    """Unpruned, and with 1 row a leaf unless the options say otherwise."""
    return partree.train(table, "class", **{"prune": "none", "min_samples_leaf": 1} | options)


def tree_of(model):
    """Every field of every node, to the last bit, and the hash."""
    return oracle.stored(model)["tree"] | {"hash": model.hash}


def splits_of(node):
    """The tests at and below one of the oracle's nodes."""
    return node.column, node.test, [splits_of(child) for child in node.children]


def with_limbs_for(rows):
    """Sums leave room for the carries of so many rows, and so take more words."""

    def agree(scan, target, true_rows, pool):
        rounding = agree_on_rounding(scan, target, rows, pool)
        unit = rounding and agree_on_rounding(scan, target, true_rows, pool).exposure_unit
        return rounding and replace(rounding, exposure_unit=unit)

    return mock.patch.object(loading, "agree_on_rounding", agree)
