"""Check a regression or a weighted tree against docs/regression.md, in exact arithmetic.

It shares no code with partree. At each node it scores every test, and demands the first of the
best. Only where the docs promise no exact ties may a test win whose score is the best to about 11
digits, and then it must still be the first that parts the rows in its way.
"""

import math
from collections import Counter
from decimal import Context
from fractions import Fraction
from functools import lru_cache

from tests import oracle

_LOG_BITS = 320
_TIE_BITS = 160  # scores are rounded to these, far above the logarithms' errors, so ties are exact
_MOST_FREE_CATEGORIES = 32
_MOST_FOR_EXACT_TIES = 4095


@lru_cache(None)
def _small_log(number):
    return int(Fraction(Context(prec=110).ln(number)) * 2**_LOG_BITS)


@lru_cache(2**16)
def _log(number):
    """In fixed point: that of its leading bits, and the series of atanh for the rest."""
    shift = max(number.bit_length() - 8, 0)
    leading = number >> shift << shift
    power = (number - leading << _LOG_BITS) // (number + leading)
    square, series, odd = power * power >> _LOG_BITS, 0, 1
    while power:
        series, power, odd = series + power // odd, power * square >> _LOG_BITS, odd + 2
    return _small_log(number >> shift) + shift * _small_log(2) + 2 * series


def _log_likelihood(pairs):
    """The sum of n ln(n / total), over pairs of n and total."""
    fixed = sum(n * (_log(n) - _log(total)) for n, total in pairs if n)
    return Fraction((fixed >> _LOG_BITS - _TIE_BITS - 1) + 1 >> 1, 2**_TIE_BITS)


# A side is a Counter of each class's weight, or for numbers a pair: its weight and weighted sum.
SCORES = {
    "gini": lambda *sides: sum(
        Fraction(sum(n * n for n in side.values()), side.total()) for side in sides
    ),
    "entropy": lambda *sides: _log_likelihood(
        (n, side.total()) for side in sides for n in side.values()
    ),
    "squared-error": lambda *sides: sum(Fraction(total**2, weight) for weight, total in sides),
    "poisson": lambda *sides: _log_likelihood((total, weight) for weight, total in sides),
}


def _whole_weights(weights):
    """Whole numbers, and the size of their unit."""
    exact = [Fraction(weight) for weight in weights]
    denominator = math.lcm(*(each.denominator for each in exact))
    unit = Fraction(math.gcd(*(int(each * denominator) for each in exact)), denominator)
    if max(exact) / unit <= 2**31:
        return [int(each / unit) for each in exact], unit
    least = min(weights)
    step = Fraction(2) ** (int(max(weights) / least).bit_length() - 31)
    return [max(round(Fraction(each / least) / step), 1) for each in weights], Fraction(
        least
    ) * step


class Rows:
    """The rows that count, with whole `weights` and, for numbers, whole weighted `totals`."""

    def __init__(self, table, criterion, weight=None, exposure=None):
        self.criterion, self.has_classes = criterion, criterion in ("gini", "entropy")
        factors = [table[name] for name in (weight, exposure) if name]
        kept = [
            row
            for row, target in enumerate(table["class"])
            if (self.has_classes or not math.isnan(target)) and all(each[row] for each in factors)
        ]
        self.columns = {name: [values[row] for row in kept] for name, values in table.items()}
        self.targets = self.columns.pop("class")
        repeats, _ = _whole_weights(self.columns.pop(weight, [1] * len(kept)))
        self.weights, self.unit = repeats, Fraction(len(kept), sum(repeats))
        rates, exposure_unit = self.targets, 1
        if exposure:
            years = self.columns.pop(exposure)
            rates = [events / each for events, each in zip(self.targets, years, strict=True)]
            exposed = [each * repeat for each, repeat in zip(years, repeats, strict=True)]
            self.weights, exposure_unit = _whole_weights(exposed)
            self.unit *= exposure_unit
        self.has_exact_ties = sum(self.weights) <= _MOST_FOR_EXACT_TIES
        if self.has_classes:
            return
        whole = [int(target) * repeat for target, repeat in zip(self.targets, repeats, strict=True)]
        self.has_exact_ties &= all(target == int(target) for target in self.targets)
        self.has_exact_ties &= sum(map(abs, whole)) <= _MOST_FOR_EXACT_TIES
        if self.has_exact_ties:
            self.totals, self.step = whole, 1 / Fraction(exposure_unit)
        else:
            self.step = Fraction(2) ** (math.frexp(max(map(abs, rates)))[1] - 61)
            values = [round(Fraction(rate) / self.step) for rate in rates]
            self.totals = [value * each for value, each in zip(values, self.weights, strict=True)]

    def side(self, rows):
        if not self.has_classes:
            return sum(self.weights[row] for row in rows), sum(self.totals[row] for row in rows)
        counts = Counter()
        for row in rows:
            counts[self.targets[row]] += self.weights[row]
        return counts

    def mean(self, rows):
        weight, total = self.side(rows)
        return Fraction(total, weight) * self.step

    def squared_error(self, rows):
        squares = sum(Fraction(self.totals[row] ** 2, self.weights[row]) for row in rows)
        return (squares - SCORES["squared-error"](self.side(rows))) * self.unit * self.step**2

    def is_pure(self, rows):
        return len(self.side(rows)) == 1 if self.has_classes else not self.squared_error(rows)

    def scored_tests(self, rows, min_leaf, is_guarded=True):
        """(score, column, test, left rows) of each test that competes, in the order of ties."""
        score = SCORES[self.criterion]
        for name, values in self.columns.items():
            is_numeric = any(isinstance(value, float) for value in values)
            mean = None if self.has_classes else self.mean
            tests = (
                oracle.cuts(values, rows)
                if is_numeric
                else oracle.subsets(values, rows, self.side, score, min_leaf, mean)
            )
            scored = []
            for test, left in tests:
                if min_leaf <= len(left) <= len(rows) - min_leaf:
                    sides = self.side(left), self.side(rows - left)
                    if self.criterion != "poisson" or all(events for _, events in sides):
                        scored.append((score(*sides), name, test, left))
            if scored and mean and is_guarded and not is_numeric:
                categories = len({values[row] for row in rows})
                left = max(scored, key=lambda each: each[0])[3]
                if categories > _MOST_FREE_CATEGORIES and not self.pays_its_way(
                    rows, left, categories
                ):
                    continue
            yield from scored

    def pays_its_way(self, rows, left, categories):
        variance = self.squared_error(rows) / (self.side(rows)[0] * self.unit)

        def nats(part):
            weight = self.side(part)[0] * self.unit
            if self.criterion == "poisson":
                return math.log1p(self.mean(part) * weight) / 2
            return weight / 2 * math.log((self.squared_error(part) + variance) / weight)

        saving = nats(rows) - nats(left) - nats(rows - left)
        if self.criterion == "poisson":
            score = SCORES["poisson"]
            gain = score(self.side(left), self.side(rows - left)) - score(self.side(rows))
            saving += gain * self.unit * self.step
        return saving > math.log(4 * len(self.columns)) + categories * math.log(2)

    def near_tie(self, rows, best):
        """By how much a score may fall short of the best, and still win."""
        if self.has_exact_ties:
            return 0
        if self.has_classes:
            return Fraction(self.side(rows).total(), 10**11)
        return (best - SCORES[self.criterion](self.side(rows))) / 10**11


def check(
    model,
    table,
    criterion,
    weight=None,
    exposure=None,
    max_depth=None,
    min_samples_split=2,
    min_samples_leaf=1,
    compete=None,
    least_weight=0,
):
    """Assert that an unpruned model has the tree that the rules give, and its nodes' sums.

    For a forest's tree, `compete(path, tests)` picks the tests of a node's own columns.
    """
    data = Rows(table, criterion, weight, exposure)
    pending = [(oracle.nodes_of(model), set(range(len(data.targets))), "")]
    while pending:
        node, rows, path = pending.pop()
        _check_sums(node, data, rows, path)
        stops = data.is_pure(rows) or len(path) == max_depth or len(rows) < min_samples_split
        tests = [] if stops else list(data.scored_tests(rows, min_samples_leaf, not compete))
        if least_weight:
            sides = ([each[3], rows - each[3]] for each in tests)
            weights = (min(sum(data.weights[row] for row in s) for s in pair) for pair in sides)
            tests = [each for each, own in zip(tests, weights, strict=True) if own >= least_weight]
        tests = compete(path, tests) if compete else tests
        if not tests:
            assert not node.children, f"node {path!r} should be a leaf"
            continue
        best = max(tests, key=lambda each: each[0])
        complaint = f"node {path!r} has {node.column} {node.test}, for {best[1]} {best[2]}"
        own = next((each for each in tests if each[1:3] == (node.column, node.test)), None)
        assert own is not None, complaint
        score, *_, left = own
        if data.has_exact_ties:
            assert own is best, complaint
        assert best[0] - score <= data.near_tie(rows, best[0]), complaint
        assert own is next(each for each in tests if each[3] in (left, rows - left)), complaint
        pending += zip(node.children, (left, rows - left), (path + "L", path + "R"), strict=True)


def _check_sums(node, data, rows, path):
    side = data.side(rows)
    weights = side if data.has_classes else {"weight": side[0]}
    expected = {name: each * data.unit for name, each in weights.items()} | {"rows": len(rows)}
    if not data.has_classes:
        expected |= {"means": data.mean(rows), "squared_errors": data.squared_error(rows)}
    found = {"rows": sum(node.counts.values())} | node.counts | (node.sums or {})
    assert found.keys() == expected.keys(), f"node {path!r}"
    for name, value in expected.items():
        assert math.isclose(found[name], value, rel_tol=1e-12, abs_tol=1e-15), (
            f"node {path!r} has {name} {found[name]}, for {float(value)}"
        )
