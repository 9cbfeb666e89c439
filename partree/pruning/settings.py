"""Which options go with which pruning method, and their defaults."""

from typing import Any

import msgspec

from partree.errors import InputError
from partree.options import Options, Pruning, flag_of, is_given

# An option that belongs to one method chooses it, unless --prune is given. A seed does not, since
# people add one by habit.
METHODS_OF: dict[str, tuple[Pruning, ...]] = {
    "confidence": ("pessimistic",),
    "public_bound": ("public",),
    "ccp_alpha": ("cost-complexity",),
    "cp": ("cost-complexity",),
    "folds": ("cost-complexity",),
    "seed": ("cost-complexity",),
    "one_se": ("cost-complexity",),
    "validation": ("reduced-error", "cost-complexity"),
}
# Each of these options cannot be given with those listed for it.
_CLASHES = {
    "ccp_alpha": ("cp", "folds", "seed", "one_se", "validation"),
    "validation": ("folds", "seed"),
}
_DEFAULT_CONFIDENCE = 0.25
_DEFAULT_FOLDS = 10


def with_pruning(options: Options, default: Pruning, default_cp: float | None = None) -> Options:
    """Choose the pruning method, refuse options that do not fit it, and fill in its defaults.

    `default` and `default_cp` are the algorithm's. One with a `default_cp` cross-validates by
    default, as rpart does. That fills the complexity table, though `cp` picks the tree.
    """
    if options.prune == "none" and options.ccp_alpha == 0:  # scikit-learn's way to say the same
        options = msgspec.structs.replace(options, ccp_alpha=None)
    given = [key for key in METHODS_OF if is_given(getattr(options, key))]
    # With --rules, --confidence has a use under any method.
    must_fit = [key for key in given if not (key == "confidence" and options.rules)]
    choosing = (key for key in must_fit if len(METHODS_OF[key]) == 1 and key != "seed")
    implied = (METHODS_OF[key][0] for key in choosing)
    method = options.prune or next(implied, default)
    for key in must_fit:
        if method not in METHODS_OF[key]:
            message = f"{flag_of(key)} goes with --prune {' or '.join(METHODS_OF[key])}"
            if key == "seed":
                message += ", whose folds it draws. No tree depends on any other chance"
            raise InputError(message)
        for other in _CLASHES.get(key, ()):
            if other in given:
                raise InputError(f"pass {flag_of(key)} or {flag_of(other)}, not both")
    if method == "reduced-error" and not options.validation:
        raise InputError("--prune reduced-error needs held-out rows: pass --validation DATA")
    if method == "public" and options.class_weight:
        raise InputError(
            "--prune public counts the bits of whole rows, so it takes no --class-weight"
        )

    chosen: dict[str, Any] = {"prune": method}
    if method == "pessimistic" or options.rules:
        chosen["confidence"] = options.confidence or _DEFAULT_CONFIDENCE
    if method == "public":
        chosen["public_bound"] = options.public_bound or "v"
    if method == "cost-complexity" and options.ccp_alpha is None:
        chosen["cp"] = default_cp if options.cp is None else options.cp
        if not options.validation:
            chosen["folds"] = _folds(
                options, has_cp=chosen["cp"] is not None, by_default=default_cp is not None
            )
    return msgspec.structs.replace(options, **chosen)


def _folds(options: Options, has_cp: bool, by_default: bool) -> int:
    """The number of folds, or 0 for none. `by_default` asks for some even if none are needed."""
    are_needed = options.one_se or options.seed is not None or not has_cp
    folds = options.folds
    if folds is None:
        folds = _DEFAULT_FOLDS if are_needed or by_default else 0
    if folds == 1:
        raise InputError("--folds must be 2 or more, or 0 for no cross-validation")
    if are_needed and not folds:
        raise InputError(
            "without cross-validation, cost-complexity needs --validation, or else --cp or "
            "--ccp-alpha with no --one-se or --seed"
        )
    return folds
