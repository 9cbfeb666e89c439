"""Tables as R, pandas, spreadsheets and reports save them."""

import datetime
import random
import warnings

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import partree
from partree import InputError, PartreeWarning
from partree.data import limits
from partree.data.loading.inspection import inspect_columns
from partree.options import parse_options
from tests.data.tables import grow, kinds, labelled, microseconds, read


def test_a_bare_na_is_missing_where_every_word_is_quoted(save):
    text = '"","soil","n","y"\n"1","NA",1,"no"\n"2",NA,NA,"yes"\n"3","loam",2e3,NA\n'
    with pytest.warns(PartreeWarning, match="left out 1 row"):
        assert read(save(text)) == {"soil": ["NA", None], "n": [1, None], "y": ["no", "yes"]}


def test_a_bare_na_is_predicted_as_training_took_it(save, tmp_path):
    from_r = save('"x","y"\n"NA","a"\nNA,"b"\n"US","c"\n')
    grow(from_r).save(tmp_path / "model.json")
    assert partree.load(tmp_path / "model.json").predict(from_r).tolist() == ["a", "b", "c"]
    assert grow({"x": ["NA", None, "US"], "y": list("abc")}).predict(from_r).tolist() == list("aac")


def test_a_quoted_header_alone_does_not_make_na_missing(save):
    text = '"x","n","y"\n' + ",1,1\n" * 100 + "NA,1,1\nUS,1,2\n"
    assert read(save(text))["x"][-2:] == ["NA", "US"]


@pytest.mark.parametrize("text", ['"x","y"\nNA,a\nUS,b\n', 'x,y\nNA,"a"\n"US","b"\n'])
def test_na_among_bare_words_is_a_category(save, text):
    assert read(save(text))["x"] == ["NA", "US"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"x","y"\n"Fiat",2.5,"a"\n"Audi",7.5,"b"\n"Saab",1,"a"\n"Seat",2,"b"\n', {}),
        ('"x" "y"\n"1" 2.5 "a"\n"2" 7.5 "b"\n"3" 1 "a"\n"4" 2 "b"\n', {"delimiter": "space"}),
    ],
)
def test_row_names_under_a_short_header_are_left_out(save, text, options):
    assert read(save(text), **options) == labelled(x=[2.5, 7.5, 1, 2])


@pytest.mark.parametrize("rows", ["1,5,a\n2,5,b\n3,5,a\n4,5,b\n", '"Al",5,a\n"Bo",5,b\n'])
def test_a_short_header_over_other_cells_is_refused(save, rows):
    with pytest.raises(InputError, match=r"line 2.*row name"):
        read(save(f"x,y\n{rows}"))


def test_a_frames_index_is_no_attribute_in_any_form(tmp_path):
    frame = pd.DataFrame(labelled(x=[1, 3, 2, 4]), pd.Index([9, 7, 8, 5], name="id"))
    frame.to_parquet(tmp_path / "named.parquet")
    frame.reset_index(drop=True).to_csv(tmp_path / "once.csv")
    (again := pd.read_csv(tmp_path / "once.csv")).to_csv(tmp_path / "twice.csv")
    files = [tmp_path / name for name in ("named.parquet", "once.csv", "twice.csv")]
    for data in (frame, pa.table(frame), again, *files):
        assert kinds(data) == {"x": "numeric"}
    assert grow(pa.table(frame), ranks=2).columns == ["x"]
    assert list(kinds(files[0], categorical="id")) == ["x", "id"]


@pytest.mark.parametrize(
    "text", ["1.5   20  a\n10.5  3   b\n", "  1.5 20 a \n 10.5  3 b\n", "1.5  20 a\n10.5 3  b\n"]
)
def test_a_run_of_spaces_is_one_separator(save, text):
    found = read(save(text), "-1", delimiter="space", no_header=True)
    assert found == {"1": [1.5, 10.5], "2": [20, 3], "3": ["a", "b"]}


def test_two_spaces_in_even_rows_hold_an_empty_cell(save):
    found = read(save('x z y\n1  a\n2 "p  q" b\n'), delimiter="space")
    assert found == labelled(x=[1, 2], z=[None, "p  q"])


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz"])
def test_a_footer_is_refused_or_skipped(tmp_path, name):
    with pa.output_stream(path := tmp_path / name) as file:
        file.write(b"Loans\nx,y\n1,a\n2,b\n\n\nSum lent: 3\n\n")
    with pytest.raises(InputError, match=r"line 7.*'Sum lent: 3'.*--skip-footer"):
        read(path)
    for lines in (1, 3):
        assert read(path, skip_footer=lines) == labelled(x=[1, 2])
    with pytest.raises(InputError, match="no rows"):
        read(path, skip_footer=99)


def test_a_state_is_not_kept_with_a_footer(save):
    with pytest.raises(InputError, match="takes no `skip_footer`"):
        partree.train(
            save(labelled(x=[1, 2])), "y", algorithm="boat", keep_state=True, skip_footer=1
        )


def test_a_libsvm_file_is_refused_by_name(save):
    with pytest.raises(InputError, match="libsvm"):
        read(save("+1 1:0.5 3:2\n-1 2:1e-3\n", "a9a.txt"), "1", no_header=True)


@pytest.mark.parametrize("twin", ["stay.", "\uff53\uff54\uff41\uff59", "STAY"])
def test_twin_labels_get_a_warning(save, twin):
    with pytest.warns(PartreeWarning, match="look like one value"):
        read(save({"x": [1, 2], "y": ["stay", twin]}))


def sheet(tmp_path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    return path


def test_a_workbooks_numbers_have_no_spelling(tmp_path):
    rows = [["x", "z", "y"], [1.234, 1.234, "a"], ["2,5", "NA", "b"], [-9, 3, "a"], ["Total"]]
    path = sheet(tmp_path, rows)
    found = read(path, skip_footer=1, na=-9)
    assert found == labelled(x=[1.234, 2.5, None], z=[1.234, None, 3])
    assert read(path, skip_footer=1, categorical="x")["x"] == ["1.234", "2,5", "-9"]


def test_a_workbooks_numbers_among_words_are_categories(tmp_path):
    with pytest.warns(PartreeWarning, match="mixes numbers with words"):
        found = read(sheet(tmp_path, [["x", "y"], [2, "a"], [4.5, "b"], ["5more", "a"]]))
    assert found == labelled(x=["2", "4.5", "5more"])


def test_a_stray_word_in_a_workbook_is_refused_with_its_row(tmp_path):
    path = sheet(tmp_path, [["x", "y"], *([n, "a"] for n in range(40)), ["n/k", "b"]])
    with pytest.raises(InputError, match=r"line 42 of .*book\.xlsx has 'n/k'"):
        read(path)


def passengers(rows=300, seed=0):
    draw = random.Random(seed)
    sex = draw.choices("fm", k=rows)
    return {
        "name": [f"Passenger {seed}-{row}" for row in range(rows)],
        "ticket": [f"{'Q/' * (row % 4 == 0)}{500 + row * 2 // 3}" for row in range(rows)],
        "sex": sex,
        "y": [each if draw.random() < 0.8 else draw.choice("fm") for each in sex],
    }


def test_columns_that_name_the_rows_are_left_out(save):
    with pytest.warns(PartreeWarning) as given:
        model = partree.train(path := save(passengers()), "y")
    assert [str(each.message).split(" is left out")[0] for each in given] == [
        "column 'name'",
        "column 'ticket'",
    ]
    assert model.hash == partree.train(path, "y", ignore="name,ticket").hash
    assert model.evaluate(save(passengers(seed=1), "new.csv"))["accuracy"] > 0.8
    summaries = inspect_columns([str(path)], parse_options({"target": "y"}))[1]
    assert [each.role for each in summaries] == ["ignored", "ignored", "categorical", "target"]
    with pytest.warns(PartreeWarning, match="memorise"):
        assert list(kinds(path, categorical="name", ignore="ticket")) == ["name", "sex"]


def test_names_past_the_budget_are_left_out_too(save, monkeypatch):
    monkeypatch.setattr(limits, "_WORD_BYTES", 10**7)
    with pytest.warns(PartreeWarning, match="'name' is left out"):
        model = partree.train(path := save(passengers()), "y", ignore="ticket", memory="500M")
    assert model.hash == partree.train(path, "y", ignore="name,ticket").hash


def test_many_distinct_words_among_numbers_are_codes(save):
    tickets = [f"{'Q/' * (row % 4 == 0)}{500 + row}" for row in range(48)] * 3
    with pytest.warns(PartreeWarning, match="mixes numbers with words"):
        assert read(save(labelled(ticket=tickets)))["ticket"] == tickets


HOUR = 3600e6
PARSED = {
    "percent": (["5.5%", " 12 %", "-0.7%", ""], [0.055, 0.12, -0.007, None]),
    "percent with commas": (["5,5%", "12%", "NA", "1.000,5 %"], [0.055, 0.12, None, 10.005]),
    "dollars": (["$1,200.50", "-$3", "($4.25)", "0"], [1200.5, -3, -4.25, 0]),
    "euros": (["1.200,50 €", "3 €", "-4,25 €", "?"], [1200.5, 3, -4.25, None]),
    "dotted times": (
        ["08.00.00", "9.30.00", "18.00.00", ""],
        [8 * HOUR, 9.5 * HOUR, 18 * HOUR, None],
    ),
    "durations": (["1 days 00:00:01.500000", "-1 days +23:00:00"], [86401.5, -3600]),
    "months": (["2024-01", "2024-12"], list(map(microseconds, ["2024-01-01", "2024-12-01"]))),
}
HELD_AS_TEXT = {
    "numbers with a blank": (["1.5", " ", "3", "4"], [1.5, None, 3, 4]),
    "times": (["2013-01-01T05:00:00Z", None], [microseconds("2013-01-01 05:00"), None]),
}


@pytest.mark.parametrize("form", [*PARSED, *HELD_AS_TEXT])
def test_a_warning_names_parse_and_parse_reads_the_column(save, tmp_path, form):
    cells, values = (PARSED | HELD_AS_TEXT)[form]
    frame = pd.DataFrame(labelled(x=cells))
    frame.to_parquet(tmp_path / "a.parquet")
    for data in [frame, tmp_path / "a.parquet"] + [save(labelled(x=cells))] * (form in PARSED):
        with pytest.warns(PartreeWarning, match=r"'x' is text.*--parse"):
            assert kinds(data) == {"x": "categorical"}
        assert read(data, parse="x")["x"] == values


def test_a_model_remembers_parse(save, tmp_path):
    table = {"used": ["5%", "12%", "80%", "95%"], "y": list("aabb")}
    grow(save(table), parse="USED").save(tmp_path / "model.json")
    model = partree.load(tmp_path / "model.json")
    for data in (save({"used": ["7%", "90%"]}), {"used": ["7%", "90%"]}, {"used": [0.07, 0.9]}):
        assert model.predict(data).tolist() == ["a", "b"]
    with pytest.warns(PartreeWarning, match=r"'used' must reach it as numbers"):
        assert "0.46" in model.export("sql")
    frame = pd.DataFrame(table)
    estimator = partree.TreeClassifier(parse=[0], prune="none").fit(frame[["used"]], frame.y)
    assert estimator.predict(pd.DataFrame({"used": ["7%", "90%"]})).tolist() == ["a", "b"]


def test_parse_reads_a_regressions_target(save):
    path = save({"x": [1, 2], "y": ["$1,000.50", "$3"]})
    with pytest.raises(InputError, match="`parse`"):
        grow(path, task="regression")
    model = grow(path, task="regression", parse="y", min_samples_leaf=1)
    assert model.predict(path).tolist() == [1000.5, 3]
    assert model.evaluate(path)["r2"] == 1


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["$5", "€5"], r"in \$ and in €"),
        (["5%", "five"], "--parse cannot read column 'x'.*line 3 .*'five'"),
        (["$1,234", "$5"], "--decimal"),
    ],
)
def test_what_parse_cannot_read_is_refused(save, cells, cause):
    with pytest.raises(InputError, match=cause):
        read(save(labelled(x=cells)), parse="x")


def test_times_with_no_zone_get_a_warning_if_training_had_zones(save):
    naive = [datetime.datetime(2024, 1, 1, hour) for hour in (1, 9)]
    zoned = [each.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=5))) for each in naive]
    for trained in (labelled(at=zoned), save(labelled(at=zoned), "zoned.csv")):
        model = grow(trained)
        assert model.predict(trained).tolist() == ["a", "b"]
        for data in ({"at": naive}, save({"at": naive})):
            with pytest.warns(PartreeWarning, match=r"'at'.*zone.*UTC"):
                model.predict(data)
    with pytest.warns(PartreeWarning, match=r"'at'.*zone.*UTC"):
        read(save(labelled(at=[naive[0], zoned[1]])))


def test_an_arff_files_weights_weigh_its_rows(save):
    head = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"
    path = save(f"{head}1,a,{{5}}\n1,b\n1,b\n", "weights.arff")
    assert grow(path).predict({"x": [1]}).tolist() == ["a"]
    assert grow(path, ignore="instance weight").predict({"x": [1]}).tolist() == ["b"]
    with pytest.raises(InputError, match=r"have weights.*sprint.*ignore="):
        grow(path, algorithm="sprint")


def visits(first, rows):
    numbers = range(first, first + rows)
    return {
        "shop": [f"shop {n % 50}" for n in numbers],
        "guest": [f"guest {n}" for n in numbers],
        "y": ["ab"[n % 50 < 20] for n in numbers],
    }


@pytest.mark.parametrize("rows", [10, 60])
def test_an_update_keeps_the_models_columns_whatever_its_few_rows_suggest(save, tmp_path, rows):
    old, new = save(visits(0, 500), "old.csv"), save(visits(500, rows), "new.csv")
    with pytest.warns(PartreeWarning, match="'guest' is left out"):
        partree.train(old, "y", algorithm="boat", keep_state=True).save(tmp_path / "m.json")
    with warnings.catch_warnings(action="ignore"):
        updated = partree.update(tmp_path / "m.json", new)
    assert updated.hash == partree.train([old, new], "y", ignore="guest").hash


def test_a_checkpoint_that_has_a_column_of_names_resumes(save, tmp_path):
    path, options = save(visits(0, 200)), {"checkpoint": tmp_path / "saved"}
    with warnings.catch_warnings(action="ignore"):
        first = grow(path, categorical="guest", **options)
        assert grow(path, **options).columns == first.columns == ["shop", "guest"]
