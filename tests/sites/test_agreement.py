"""The agreement's file, and a site that keeps to it."""

import datetime
import socket
import ssl
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import partree
from partree.api.sites import over_tls as consortium
from partree.api.sites.over_tls import open_agreement, read_site
from partree.data.given import Paths
from partree.errors import InputError, PartreeWarning
from partree.sites import answering, questions
from partree.sites.tls.identity import generate, read_certificate
from tests import commands
from tests.databases import into_sqlite
from tests.sites.jobs import read_audit, saved
from tests.sites.parties import (
    AGREEMENT,
    Threads,
    agree,
    deal_and_agree,
    edit,
    failures_in_threads,
    train_in_threads,
)

SITE = ("--agreement", AGREEMENT, "--key", "north.key")


def read(source, **flags):
    return read_site(open_agreement(AGREEMENT), Paths([source]), flags)


def digest_of(path):
    return open_agreement(Path(path)).digest


def test_the_digest_covers_the_terms_and_not_their_spelling(table):
    deal_and_agree(table)
    Path("copy.crt").write_bytes(Path("north.crt").read_bytes().replace(b"\n", b"\r\n"))
    for old, new in [
        ('"north.crt"', '"copy.crt"  # a remark'),
        ("masks = true", ""),
        ("max_depth = 6", 'max-depth = 6\nprune = "mdl"'),
        ('wide = "numeric"', 'wide = { kind = "numeric" }'),
    ]:
        edit(old, new, "same.toml")
        assert digest_of("same.toml") == digest_of(AGREEMENT), new
    for old, new in [
        ("127.0.0.1", "localhost"),
        ("masks = true", "masks = false"),
        ("north =", "nord ="),
        ("max_depth = 6", "max_depth = 7"),
        ('wide = "numeric"', 'wide = { kind = "numeric", edges = [0] }'),
        ('narrow = "numeric"\nwide = "numeric"', 'wide = "numeric"\nnarrow = "numeric"'),
        ('"w00"', '"w00", "new"'),
        ('"c00"', '"c00", "new"'),
    ]:
        edit(old, new, "other.toml")
        assert digest_of("other.toml") != digest_of(AGREEMENT), new


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('west = "west.crt"', "", "masks need 3 sites"),
        ('"west.crt"', '"north.crt"', "north and west have the same key"),
        ('"west.crt"', '"west.key"', "not a certificate"),
        ('"west.crt"', '"east.crt"', "cannot read east.crt"),
        ("127.0.0.1:", "", "HOST:PORT"),
        ("max_depth =", "max_deep =", "max_depth"),
        ("max_depth = 6", "threads = 2", "train takes and an agreement does not"),
        ("max_depth = 6", 'prune = "public"', "sites do not send"),
        ('target = "class"', 'target = "wide"', 'task = "regression"'),
        ('target = "class"', 'target = "clas"', "clas"),
        ('target = "class"', 'target = ""', "no column ''"),
        ("max_depth = 6", 'weight = ""', "no column ''"),
        ('wide = "numeric"', 'wide = "number"', "column 'wide' must be"),
        ('wide = "numeric"', 'wide = { kind = "numeric", edges = [2, 1] }', "must rise"),
        ('wide = "numeric"', 'wide = { kind = "datetime", edges = [2] }', "no quotes"),
        ('wide = "numeric"', f'wide = {{ kind = "numeric", edges = [{10**20}] }}', "1e20"),
        ("max_depth = 6", "class_weight = { c99 = 2 }", "no class 'c99'"),
        ("max_depth = 6", "attribute_costs = { wyde = 2 }", "wyde"),
        ('wide = "numeric"', 'NARROW = "numeric"', "twice"),
        ('"w00"', '"w01"', "lists 'w01' twice"),
    ],
)
def test_a_faulty_agreement_is_refused_with_its_cause(table, old, new, cause):
    deal_and_agree(table)
    edit(old, new)
    with pytest.raises(InputError, match=cause):
        open_agreement(AGREEMENT)


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [2, 10], [0.5, 2.0], ["a b", 'é"\n']], ids=str
)
def test_a_draft_keeps_every_kind_of_column_and_label(labels):
    chance, rows = np.random.default_rng(0), 600
    signs = chance.integers(2, size=(5, rows))
    table = pa.table(
        {
            "when": np.datetime64("2024-01-01", "s")
            + signs[0] * 9999
            + chance.integers(9, size=rows),
            "at time": [datetime.time(8 + 5 * each, 30) for each in signs[1]],
            "code": np.array([9, 10, 100])[signs[2] + chance.integers(2, size=rows)],
            'is "odd"': signs[3] > 0,
            "town.name": np.array(["Ayr", "Åre\\", None])[signs[4] * chance.integers(1, 3, rows)],
            "class": np.array(labels)[(signs.sum(axis=0) > 2) * 1],
        }
    )
    deal_and_agree(table, "--categorical", "code")
    at_sites = train_in_threads()
    pooled = partree.train(table, "class", categorical="code", max_depth=6)
    assert at_sites.depth == 5
    assert at_sites.hash == pooled.hash
    assert at_sites.predict(table).tolist() == pooled.predict(table).tolist()
    assert str(at_sites) == str(pooled)


def test_categories_that_no_site_has_and_their_order_change_nothing(table):
    deal_and_agree(table)
    edit('"w00", "w01"', '"w01", "unheard of", "w00"')
    edit('"c00", "c01"', '"c01", "a class of none", "c00"')
    assert train_in_threads().hash == partree.train(table, "class", max_depth=6).hash


def test_a_site_reads_only_the_agreed_columns(table, tmp_path):
    agree(saved(table, "sample.parquet"))
    private = table.select(table.column_names[::-1]).rename_columns({"word": "WORD"})
    private = private.append_column("patient", pa.array(map(str, range(len(table)))))
    unreadable = private.append_column("scans", pa.array([[1]] * len(table)))
    expected = read("sample.parquet")
    for source in (
        saved(private, "rows.csv"),
        saved(unreadable, "rows.parquet"),
        into_sqlite(tmp_path / "rows.db", private),
    ):
        holdings = read(source)
        np.testing.assert_equal(holdings.columns, expected.columns)
        np.testing.assert_equal(holdings.observed.targets, expected.observed.targets)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("word", "w0O", "'word' has 'w0O', which the agreement does not list"),
        ("class", "rare disease", "'class' has 'rare disease'"),
        ("ages", "ninety", "ninety"),
        ("ages", str(2**53 + 1), "cannot hold exactly"),
    ],
)
def test_what_the_agreement_lacks_stops_a_site_before_it_connects(table, column, cell, cause):
    agree(saved(table, "sample.parquet"))
    cells = pa.array([*table[column].cast(pa.string()).to_pylist()[:-1], cell])
    saved(table.set_column(table.column_names.index(column), column, cells), "north.csv")
    ended = commands.partree("site", "north.csv", *SITE, "--timeout", 1, status=2)
    assert cause in ended.stderr
    assert "coordinator" not in ended.stderr


def test_a_dry_run_says_what_would_leave(table):
    deal_and_agree(table)
    edit('ages = "numeric"', 'ages = { kind = "numeric", edges = [18, 65] }')
    printed = commands.partree("site", "north.parquet", *SITE, "--dry-run").stdout
    for text in ("200 rows", "depth 6", "3 agreed bins", "13 agreed categories", "south, west"):
        assert text in printed
    assert digest_of(AGREEMENT).hex() in printed


@pytest.mark.parametrize("algorithm", ["auto", "id3"])
def test_agreed_edges_are_the_only_cuts_and_nothing_finer_is_held(table, algorithm):
    edges = {"wide": [-1, 0, 0.25], "gappy": [100, 399]}
    deal_and_agree(table, "--algorithm", algorithm, "--prune", "none")
    binned = table
    for name, own in edges.items():
        edit(f'{name} = "numeric"', f'{name} = {{ kind = "numeric", edges = {own} }}')
        values = table[name].to_numpy()
        bins = np.where(np.isnan(values), np.nan, np.searchsorted(own, values))
        binned = binned.set_column(table.column_names.index(name), name, pa.array(bins))
    held = read("west.parquet").columns[table.column_names.index("wide")]
    assert set(held) == {-1, 0, 0.25, np.inf}

    model = train_in_threads()
    on_bins = partree.train(binned, "class", algorithm=algorithm, max_depth=6, prune="none")
    assert (model.nodes, model.depth) == (on_bins.nodes, on_bins.depth)
    assert (model.predict_proba(table) == on_bins.predict_proba(binned)).all()
    splits = model._tree.splits
    cuts = splits.cut[splits.column == table.column_names.index("wide")]
    assert set(cuts) <= set(edges["wide"]) or algorithm == "id3"


def test_a_site_answers_nothing_past_the_agreed_depth(table, monkeypatch):
    deal_and_agree(table, "--max-depth", 2)
    asked = []

    def answer(self, message, answer=answering._Site.answer):
        words = answer(self, message)
        asked.extend([self.depth] * isinstance(message, questions.CountTables))
        return words

    def deeper(channel, rows, options, *others, coordinate=consortium.coordinate):
        return coordinate(channel, rows, msgspec.structs.replace(options, max_depth=9), *others)

    monkeypatch.setattr(answering._Site, "answer", answer)
    monkeypatch.setattr(consortium, "coordinate", deeper)
    assert "CountTables at the agreed depth, 2" in failures_in_threads()["north"]
    assert set(asked) == {0, 1}


def test_sites_with_no_labelled_row_are_told_so(table):
    agree(saved(table, "sample.parquet"))
    for name in ("north", "south", "west"):
        saved(table.filter(pc.scalar(False)), f"{name}.parquet")
    assert all("no site has a row" in each for each in failures_in_threads().values())


def agree_on_text(text, *flags):
    Path("sample.csv").write_text(text)
    agree("sample.csv", *flags)


def read_text(text, **flags):
    Path("north.csv").write_text(text)
    return read("north.csv", **flags)


def test_a_site_does_not_guess_whether_a_point_parts_thousands():
    agree_on_text("x;class\n1,5;a\n2.000;b\n")
    in_doubt = "x;class\n1.234;a\n17;b\n"
    with pytest.raises(InputError, match="Say which with --decimal"):
        read_text(in_doubt)
    assert read_text(in_doubt, decimal=",").columns[0].tolist() == [1234, 17]
    assert read_text(in_doubt, decimal=".").columns[0].tolist() == [1.234, 17]
    assert read_text(in_doubt + "0.5;a\n").columns[0].tolist() == [1.234, 17, 0.5]


def test_a_sites_own_flags_add_to_the_agreed_marks_and_parsed_columns():
    agree_on_text("x,y,z,class\n1,$1,1,a\n-999,$2,2,b\n", "--na", "-999", "--parse", "y")
    text = "x,y,z,class\n-999,$1,$3,a\nunknown,$2,$4,b\n"
    holdings = read_text(text, na=("unknown",), parse=("z",))
    np.testing.assert_equal(holdings.columns, [[np.nan, np.nan], [1, 2], [3, 4]])


def test_a_site_is_told_to_parse_a_column_where_that_would_help():
    agree_on_text("x,class\n1,a\n2,b\n")
    with pytest.raises(InputError, match="name to --parse"):
        read_text("x,class\n$3,a\n$4,b\n")
    with pytest.raises(InputError, match="pass it to --na"):
        read_text("x,class\n3,a\nunknown,b\n")
    saved(pa.table({"x": ["3", "4"], "class": ["a", "b"]}), "north.parquet")
    with pytest.raises(InputError, match=r"Cast it.*name to --parse"):
        read("north.parquet")
    assert read("north.parquet", parse=("x",)).columns[0].tolist() == [3, 4]


def test_one_refusal_names_all_that_the_agreement_lacks():
    agree_on_text("town,class\nAyr,a\nBath,b\n")
    with pytest.raises(InputError) as refusal:
        read_text("town,class\n" + "".join(f"town {each},c\n" for each in range(9)))
    for text in ("'town 0'", "'town 8'", "'class' has 'c'"):
        assert text in str(refusal.value)


def test_a_site_warns_of_a_category_that_it_respells():
    agree_on_text("town,class\nAyr,true\nBath,false\n")
    with pytest.warns(PartreeWarning, match="'AYR', which is counted as .* 'Ayr'") as warned:
        holdings = read_text("town,class\nAYR,TRUE\nBath,0\n")
    assert len(warned) == 1
    assert holdings.columns[0].tolist() == [0, 1]


def test_a_site_warns_of_times_with_and_without_a_zone():
    agree_on_text("at,class\n2024-01-01 10:00,a\n2024-01-02 10:00,b\n")
    with pytest.warns(PartreeWarning, match="with a zone and times with none"):
        read_text("at,class\n2024-01-01T10:00:00+05:00,a\n2024-01-02T10:00:00,b\n")


def test_a_class_that_no_site_has_may_have_a_weight(table):
    deal_and_agree(table)
    edit('"c00"', '"c00", "rare"')
    edit("max_depth = 6", "max_depth = 2\nclass_weight = { rare = 9, c01 = 3 }")
    pooled = partree.train(table, "class", max_depth=2, class_weight={"c01": 3})
    assert train_in_threads(checkpoint="saved").hash == pooled.hash


def test_the_audit_has_the_reason_with_which_a_site_hangs_up(table, monkeypatch):
    deal_and_agree(table)

    def out_of_turn(channel, *_):
        channel.ask(questions.CountTotals(), 1)

    monkeypatch.setattr(consortium, "coordinate", out_of_turn)
    edit("masks = true", "masks = false")
    edit('south = "south.crt"\nwest = "west.crt"', "")
    with Threads() as threads:
        threads.site("north", audit=Path("north.jsonl"))
        heard = str(threads.coordinator().exception())
    entries = read_audit("north.jsonl")
    assert [each["kind"] for each in entries] == ["Hello", "Start", "CountTotals", "HangUp"]
    assert heard == f"north hung up: {entries[-1]['content']['reason']}"


def test_a_site_that_cannot_write_its_audit_names_the_file(table):
    deal_and_agree(table)
    with Threads() as threads:
        site = threads.site("north", audit=Path("/dev/full"))
        threads.coordinator(timeout=2)
    assert "cannot write /dev/full" in str(site.exception())


def test_a_port_in_use_is_named_as_the_cause(table):
    deal_and_agree(table)
    with socket.create_server(open_agreement(AGREEMENT).address), Threads() as threads:
        assert "the port is in use" in str(threads.coordinator().exception())


@pytest.mark.filterwarnings("ignore")
def test_a_certificate_with_any_damaged_byte_is_read_or_refused():
    _, path = generate("north", days=2)
    whole = read_certificate(path).der
    for place in range(len(whole)):
        for byte in (3, 11, 255):
            damaged = whole[:place] + bytes([byte]) + whole[place + 1 :]
            path.write_text(ssl.DER_cert_to_PEM_cert(damaged))
            with suppress(InputError):
                read_certificate(path)


def sites_with(cells, *flags):
    """Each site has two rows, with one of `cells` in the column x."""
    for name, cell in zip(("north", "south", "west"), cells, strict=True):
        saved(pa.table({"x": [cell, cell], "class": ["a", "b"]}), f"{name}.parquet")
    agree("north.parquet", *flags)


def test_the_coordinator_warns_of_a_zone_that_only_some_sites_have():
    noon = datetime.datetime(2024, 1, 1, 12)
    sites_with([noon, noon.replace(tzinfo=datetime.UTC), noon])
    with pytest.warns(partree.PartreeWarning, match="with a zone and times with none"):
        model = train_in_threads()
    assert model._schema.zoned == ("x",)


@pytest.mark.parametrize("last", ["$7", "7", "€7"])
def test_sites_with_different_currencies_are_refused(last):
    sites_with(["$5", "$6", last], "--parse", "x")
    assert ("different units" in failures_in_threads()["hub"]) == (last == "€7")
