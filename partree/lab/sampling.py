"""An experiment: do learners gain from a tree-guided sample, against a simple random one?"""

import csv
import io
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from scipy.special import stdtrit

from partree.api import sampling
from partree.api.entry import train
from partree.api.for_commands import describe_size
from partree.configs import patterns_from
from partree.data.given import Paths
from partree.errors import InputError, PartreeWarning
from partree.lab.number_types import PositiveCount
from partree.options import AlgorithmChoice, convert, parse_options
from partree.outputs import write_bytes


class Study(msgspec.Struct, kw_only=True):
    """The experiment's config. `guide` grows the tree that makes the strata."""

    data: str | list[str]
    test: str | list[str]
    target: str
    categorical: list[str] = []
    ignore: list[str] = []
    size: PositiveCount
    stratum_size: PositiveCount
    guide: AlgorithmChoice = "c45"
    bins: int | None = None
    algorithm: tuple[AlgorithmChoice, ...] = ("c45", "cart")
    draws: Annotated[int, Meta(ge=2, le=10_000)]


def read_study(given: dict[str, Any], folder: Path) -> Study:
    """Check a config. Its paths start from `folder`, and may have environment variables."""
    study = convert(given, Study)
    for key in ("data", "test"):
        named = np.atleast_1d(getattr(study, key)).tolist()
        setattr(study, key, patterns_from(folder, list(map(os.path.expandvars, named))))
    return study


def run_study(study: Study, folder: Path, say: Callable[[str], None]) -> str:
    """Train on each sample, write draws.csv and summary.csv, and return the summary."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    columns: Any = {
        "target": study.target,
        "categorical": study.categorical,
        "ignore": study.ignore,
    }
    guide = train(study.data, algorithm=study.guide, bins=study.bins, **columns)
    sources = sampling.check_copying(Paths(list(study.data)), parse_options(columns), None)
    guided = sampling.find_strata(guide, sources, study.stratum_size)
    say(f"guide: {describe_size(guide)}, {guided.max() + 1} strata")
    designs = {"guided": guided, "random": np.minimum(guided, 0)}
    draws = []
    with TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.simplefilter("ignore", PartreeWarning)  # a sample lacks rare categories
        sample = Path(name, "sample.csv" if any(s.is_text for s in sources) else "sample.parquet")
        for seed in range(study.draws):
            for place, (design, strata) in enumerate(designs.items()):
                chosen = sampling.draw(strata, study.size, len(designs) * seed + place)
                sampling.copy_rows(sources, chosen, sample)
                for algorithm in study.algorithm:
                    model = train(sample, algorithm=algorithm, **columns)
                    percent = 100 * model.evaluate(study.test)["accuracy"]
                    draws.append((algorithm, design, seed, percent, model.nodes))
            say(f"[{seed + 1}/{study.draws}]")
    header = ("algorithm", "sample", "draw", "accuracy_percent", "nodes")
    write_bytes(folder / "draws.csv", _as_csv([header, *draws]).encode())
    summary = _as_csv(_summary(draws, study))
    write_bytes(folder / "summary.csv", summary.encode())
    return summary


def _summary(draws: list[Any], study: Study) -> list[tuple[Any, ...]]:
    """Tabulate mean accuracies with Student's 95% intervals.

    The draws are independent, so the variance of a difference is the sum of the variances.
    """
    rows: list[tuple[Any, ...]] = [("algorithm", "sample", "accuracy_percent", "plus_or_minus")]
    for algorithm in study.algorithm:
        guided, random = (
            np.array([draw[3] for draw in draws if draw[:2] == (algorithm, design)])
            for design in ("guided", "random")
        )
        for name, mean, variance in (
            ("guided", guided.mean(), guided.var(ddof=1)),
            ("random", random.mean(), random.var(ddof=1)),
            ("difference", guided.mean() - random.mean(), guided.var(ddof=1) + random.var(ddof=1)),
        ):
            half_width = stdtrit(study.draws - 1, 0.975) * np.sqrt(variance / study.draws)
            rows.append((algorithm, name, f"{mean:.3f}", f"{half_width:.3f}"))
    return rows


def _as_csv(rows: list[Any]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
