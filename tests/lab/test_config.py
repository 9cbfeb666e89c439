from pathlib import Path

import pytest

from partree import InputError
from partree.lab.config import identity, read_sweep
from partree.lab.driver import pending_runs

SHIPPED = sorted(Path(__file__).parents[2].glob("configs/*.toml"))


def sweep_of(text, folder):
    (folder / "sweep.toml").write_text(text)
    return read_sweep(folder / "sweep.toml")


@pytest.mark.parametrize(
    "path", [p for p in SHIPPED if "title =" in p.read_text()], ids=lambda p: p.stem
)
def test_shipped_sweeps_compare_several_cases(path):
    assert len(read_sweep(path).cases) > 3


def test_repeats_are_interleaved_and_weak_rows_grow(tmp_path):
    text = "ranks = [1, 4]\nrows-per-rank = 1e3\nextra_columns = 3\nrepeats = 2\n"
    sweep = sweep_of(text + 'algorithm = ["sliq", "sliq-r"]', tmp_path)
    runs = pending_runs(sweep, tmp_path, retry_failed=False)
    assert [(case.rows, repeat) for case, repeat in runs] == [
        (1000, 0),
        (4000, 0),
        (1000, 1),
        (4000, 1),
    ]
    assert runs[0][0].recipe.extra_columns == 3


def test_a_case_is_the_same_with_its_defaults_spelt_out_but_not_with_other_data(tmp_path):
    def identity_of(text):
        return identity(sweep_of(text, tmp_path).cases[0].parameters)

    assert identity_of("rows = 9") == identity_of('rows = 9\nseed = [0]\ncriterion = "gini"')
    seen = set()
    for content in ("x,y\n1,2\n", "x,y\n1,2\n3,4\n"):
        (tmp_path / "t.csv").write_text(content)
        seen.add(identity_of('data = "t.csv"\ntarget = "y"'))
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rows = 9\nrnaks = [1, 2]", "'rnaks'. Did you mean 'ranks'"),
        ('rows = 9\nalgorithm = ["sprint", "sliqd"]', "'sliqd'. Did you mean 'sliq-d'"),
        ("rows = 9\nranks = [1, 0]", "ranks"),
        ("rows = 9\nranks = []", "ranks is an empty list"),
        ("rows = 9\nfunction = 11", "function"),
        ("rows = 9\nrepeats = [1, 2]", "repeats"),
        ("rows = 9\nrows_per_rank = 9", "not both"),
        ("rows_per_rank = 2e9\nranks = 2", "rows"),
        ("ranks = 2", "give rows"),
        ("rows = 9\nlauncher = 'mpiexec \"x'", "launcher"),
        ('rows = 9\nbaseline = "sliq-d"', "baseline"),
        ('rows = 9\ncategorical = ["cars"]', "Did you mean 'car'"),
        ('data = "none.csv"\ntarget = "y"', "none.csv: no such file"),
        ('data = "sweep.toml"', "target"),
        ('data = "sweep.toml"\ntarget = "y"\nfunction = 2', "function is for generated rows"),
    ],
)
def test_mistakes_are_refused_by_name(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        assert sweep_of(text, tmp_path).launcher


def test_a_regression_is_the_same_with_its_own_defaults_spelt_out(tmp_path):
    def identity_of(*lines):
        text = "\n".join(["rows = 100", 'target = "salary"', *lines])
        return identity(sweep_of(text, tmp_path).cases[0].parameters)

    plain, exposed = identity_of('task = "regression"'), identity_of('exposure = "age"')
    assert plain == identity_of('criterion = "squared-error"', "min_samples_leaf = 5")
    assert exposed == identity_of('exposure = "age"', 'criterion = "poisson"')
    others = [identity_of('task = "regression"', 'weight = "age"'), identity_of()]
    assert len({plain, exposed, identity_of('criterion = "poisson"'), *others}) == 5
    with pytest.raises(InputError, match="no column 'agee'"):
        identity_of('weight = "agee"')
