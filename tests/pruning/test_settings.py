import pytest

import partree
from tests.tables import large_mixed

TABLE = large_mixed(300)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithm": "c45", "prune": "mdl"}, "c45 has no prune 'mdl'"),
        ({"algorithm": "cart", "prune": "public"}, "cart has no prune 'public'"),
        ({"algorithm": "boat", "prune": "public"}, "boat .* no prune 'public'"),
        ({"algorithm": "cart", "criterion": "entropy"}, "no criterion 'entropy'"),
        ({"algorithm": "c45", "layout": "rows"}, "no rows layout"),
        ({"algorithm": "c45", "memory": "1G"}, "no `memory`"),
        ({"algorithm": "boat", "keep_state": True, "folds": 3}, "no `folds`"),
        ({"prune": "reduced-error"}, "validation=DATA"),
        ({"prune": "mdl", "ccp_alpha": 0.1}, "`ccp_alpha` goes with prune='cost-complexity'"),
        ({"validation": TABLE}, "'reduced-error' or 'cost-complexity'"),
        ({"cp": 0.1, "confidence": 0.1}, "goes with"),
        ({"ccp_alpha": 0.1, "one_se": True}, "`ccp_alpha` or one_se=True"),
        ({"folds": 3, "validation": TABLE}, "`validation` or `folds`"),
        ({"ccp_alpha": 0.1, "cp": 0}, "`ccp_alpha` or `cp`"),
        ({"seed": 1}, "`seed` goes with prune='cost-complexity'"),
        ({"output": "model.json"}, "only the command line"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 0}, "without cross-validation"),
        ({"prune": "public", "class_weight": "balanced"}, "no `class_weight`"),
        ({"class_weight": "c0=2"}, "no class 'c0'. Did you mean"),
        ({"class_weight": "c00=2,C00=3"}, "twice"),
        ({"class_weight": "c00:2"}, "NAME=NUMBER"),
        ({"class_weight": {"c00": 0}}, "class_weight"),
        ({"class_weight": {"c00": float("nan")}}, "class_weight"),
        ({"attribute_costs": "wid=2"}, "no column 'wid'"),
        ({"prune": "reduced-error", "validation": {"class": ["c00"]}}, "no column 'narrow'"),
        ({"prune": "reduced-error", "validation": TABLE | {"class": ["x"] * 300}}, "no row of"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(options, cause):
    with pytest.raises(partree.InputError, match=cause):
        partree.train(TABLE, "class", **options)


@pytest.mark.parametrize(
    ("trained", "options", "cause"),
    [
        ({}, {}, "say how"),
        ({}, {"prune": "public"}, "train again"),
        ({}, {"prune": "cost-complexity"}, "needs the training rows"),
        ({}, {"max_depth": 2}, "no option 'max_depth'"),
        ({"algorithm": "id3"}, {"prune": "mdl"}, "id3 has no prune 'mdl'"),
        ({"rules": True}, {"prune": "mdl"}, "rule set"),
    ],
)
def test_what_a_saved_tree_cannot_do(trained, options, cause):
    with pytest.raises(partree.InputError, match=cause):
        partree.train(TABLE, "class", prune="none", **trained).prune(**options)


def test_pruning_twice_warns():
    with pytest.warns(partree.PartreeWarning, match="pruned by mdl already"):
        assert partree.train(TABLE, "class").prune(chi_square=0.1).options["prune"] == "mdl"
