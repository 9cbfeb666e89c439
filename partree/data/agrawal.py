"""The synthetic loan applicants of Agrawal, Imielinski and Swami (1993), with their ten functions.

Each quantity has its own counter-based random stream, so row i depends on the seed and on i alone,
and any rank can make any rows.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta
from numpy.typing import NDArray

from partree.data.source import Batch, Source, batch_rows
from partree.options import MAX_ROWS

People = dict[str, NDArray[Any]]
Truth = NDArray[np.bool_]

ATTRIBUTES = ("salary", "commission", "age", "elevel", "car", "zipcode", "hvalue", "hyears", "loan")
CODED_ATTRIBUTES = ("elevel", "car", "zipcode")
LABEL = "class"

# Stream numbers: the attributes, then their perturbations, the label noise and the extra columns.
_PERTURBATION_STREAMS, _NOISE_STREAM, _EXTRA_STREAMS = 9, 18, 19


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that determine a generated table."""

    rows: Annotated[int, Meta(ge=1, le=MAX_ROWS)]
    function: Annotated[int, Meta(ge=1, le=10)] = 7
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    label_noise: Annotated[float, Meta(ge=0, le=1)] = 0.0
    perturbation: Annotated[float, Meta(ge=0, le=1)] = 0.0
    extra_columns: Annotated[int, Meta(ge=0, le=100_000)] = 0


class Agrawal(Source):
    """A source that generates its rows as they are asked for."""

    def __init__(self, recipe: Recipe) -> None:
        self._extras = [f"extra{number + 1}" for number in range(recipe.extra_columns)]
        super().__init__("the generated data", [*ATTRIBUTES, *self._extras, LABEL])
        self._recipe = recipe

    def type_of(self, column: str) -> pa.DataType:
        if column == LABEL:
            return pa.dictionary(pa.int8(), pa.string())
        return pa.int32() if column in CODED_ATTRIBUTES else pa.float32()

    def count_rows(self) -> int:
        return self._recipe.rows

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        stop = self._recipe.rows if stop is None else stop
        step = batch_rows(len(self.columns))
        for first in range(start, stop, step):
            batch = self._make(range(first, min(first + step, stop)))
            yield [batch[name] for name in columns]

    def _make(self, rows: range) -> dict[str, pa.Array]:
        recipe = self._recipe
        people = self._draw_people(rows)
        in_group_b = ~in_group_a(recipe.function, people)
        if recipe.label_noise:
            in_group_b ^= self._uniform(_NOISE_STREAM, rows) < recipe.label_noise
        if recipe.perturbation:
            self._perturb(people, rows)
        for number, name in enumerate(self._extras):
            people[name] = self._uniform(_EXTRA_STREAMS + number, rows)
        batch = {
            name: pa.array(values.astype(np.int32 if name in CODED_ATTRIBUTES else np.float32))
            for name, values in people.items()
        }
        batch[LABEL] = pa.DictionaryArray.from_arrays(in_group_b.astype(np.int8), ["A", "B"])
        return batch

    def _draw_people(self, rows: range) -> People:
        draws = {name: self._uniform(stream, rows) for stream, name in enumerate(ATTRIBUTES)}

        def money(name: str, low: Any, high: Any) -> NDArray[np.float64]:
            # Rounded as it will be stored, so that the labels follow from the stored values.
            return np.float64(1) * np.asarray(low + draws[name] * (high - low), np.float32)

        def whole(name: str, low: int, high: int) -> NDArray[np.float64]:
            return low + np.floor(draws[name] * (high - low + 1))

        salary, zipcode = money("salary", 20e3, 150e3), whole("zipcode", 0, 8)
        return {
            "salary": salary,
            "commission": np.where(salary >= 75e3, 0, money("commission", 10e3, 75e3)),
            "age": whole("age", 20, 80),
            "elevel": whole("elevel", 0, 4),
            "car": whole("car", 1, 20),
            "zipcode": zipcode,
            "hvalue": money("hvalue", (9 - zipcode) * 50e3, (9 - zipcode) * 150e3),
            "hyears": whole("hyears", 1, 30),
            "loan": money("loan", 0, 500e3),
        }

    def _perturb(self, people: People, rows: range) -> None:
        """Add noise to the numeric attributes, in place, after the labels have been decided."""
        ranges = {"salary": 130e3, "commission": 65e3, "age": 60, "hyears": 29, "loan": 500e3}
        for name, span in {**ranges, "hvalue": (9 - people["zipcode"]) * 100e3}.items():
            draw = self._uniform(_PERTURBATION_STREAMS + ATTRIBUTES.index(name), rows)
            people[name] = people[name] + (draw - 0.5) * self._recipe.perturbation * span

    def _uniform(self, stream: int, rows: range) -> NDArray[np.float64]:
        """Return one number in [0, 1) for each of these rows, from the given stream."""
        block, skip = divmod(rows.start, 4)  # Philox gives four numbers for each count
        generator = np.random.Philox(counter=block, key=self._recipe.seed << 64 | stream)
        return (generator.random_raw(skip + len(rows))[skip:] >> 11) * 2.0**-53


def in_group_a(function: int, people: People) -> Truth:
    """Return which people the paper's function of this number, from 1 to 10, puts in group A."""
    age, elevel, salary, loan = (people[name] for name in ("age", "elevel", "salary", "loan"))
    income = salary + people["commission"]

    def by_age(young: Any, middle: Any, old: Any) -> Truth:
        return np.asarray(np.where(age < 40, young, np.where(age < 60, middle, old)))

    def within(values: NDArray[Any], low: int, high: int, unit: int = 1000) -> Truth:
        return np.asarray((low * unit <= values) & (values <= high * unit))

    def pay_bands(pay: NDArray[Any]) -> Truth:
        return by_age(within(pay, 50, 100), within(pay, 75, 125), within(pay, 25, 75))

    educated = by_age(within(elevel, 0, 1, 1), within(elevel, 1, 3, 1), within(elevel, 2, 4, 1))
    match function:
        case 1:
            return by_age(True, False, True)
        case 2:
            return pay_bands(salary)
        case 3:
            return educated
        case 4:
            low, middle, high = (within(salary, start, start + 50) for start in (25, 50, 75))
            return np.where(educated, by_age(low, middle, middle), by_age(middle, high, low))
        case 5:
            low, middle, high = (within(loan, start, start + 200) for start in (100, 200, 300))
            return np.where(pay_bands(salary), by_age(low, middle, high), by_age(middle, high, low))
        case 6:
            return pay_bands(income)
    equity = 0.1 * people["hvalue"] * np.maximum(people["hyears"] - 20, 0)
    outgoings = {
        7: 0.2 * loan + 20e3,
        8: 5e3 * elevel + 20e3,
        9: 5e3 * elevel + 0.2 * loan + 10e3,
        10: 5e3 * elevel - 0.2 * equity + 10e3,
    }
    return np.asarray(0.67 * income - outgoings[function] > 0)
