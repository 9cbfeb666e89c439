"""Text that is cut by bytes, for ranks, or into blocks, for threads, keeps its rows."""

import csv
import io
import random

import pytest

from partree import InputError
from partree.data.dialect import Dialect
from partree.data.loading.dealing import windows
from partree.data.readers import delimited, text_bytes, text_rows
from partree.data.readers.files import open_file
from partree.threads import Workers

COLUMNS = ["x", "z", "y"]
# Few letters make cells in which any quote could open or close, and many make some that are clear.
ALPHABETS = ['",\n', '",\n\r', '"",\n\r\na é', 'abcdefgh",\n', "abc"]


@pytest.fixture
def small_steps(monkeypatch):
    """So that small files take the paths of large ones."""
    monkeypatch.setattr(text_bytes, "_STEP_BYTES", 4)
    monkeypatch.setattr(text_rows, "_NEARBY_BYTES", 6)
    monkeypatch.setattr(delimited, "_LONGEST_ROW", 200)
    monkeypatch.setattr(delimited, "_MOST_BLOCK_BYTES", 50)


def rows_in_parts(path, parts, columns=COLUMNS, threads=1, **dialect):
    source, rows = open_file(path, ["y"], Dialect(**dialect)), []
    for place in range(parts):
        for _, start, stop in windows([source.extent()], place, parts):
            own = source.part(start, stop)
            own.expect((), Workers(threads))
            for batch in own.batches(columns, 0, None):
                rows += map(list, zip(*(cells.to_pylist() for cells in batch), strict=True))
    return rows


def seeded_text(draw):
    alphabet = draw.choice(ALPHABETS)

    def cell():
        text = "".join(draw.choices(alphabet, k=draw.randrange(7))).strip(" ")
        is_bare = not (text.startswith('"') or set(text) & set(",\r\n")) and draw.random() < 0.8
        return text if is_bare else '"' + text.replace('"', '""') + '"'

    ends = draw.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n", "\r", "\n\n"]])
    rows = (f"{cell()},{row},{cell()}{draw.choice(ends)}" for row in range(draw.randrange(1, 40)))
    text = "x,z,y\n" + "".join(rows)
    return text if draw.random() < 0.7 else text.rstrip("\r\n")


@pytest.mark.parametrize("seed", range(40))
def test_any_number_of_ranks_gets_the_rows_that_the_csv_module_reads(save, small_steps, seed):
    text = seeded_text(random.Random(seed))
    expected = [row for row in csv.reader(io.StringIO(text, newline="")) if row][1:]
    for ranks in range(1, 8):
        assert rows_in_parts(save(text), ranks, threads=1 + ranks % 2) == expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_cut_at_every_byte_neither_makes_nor_loses_an_empty_row(save, small_steps, end):
    text = end.join(["y", "a", "", '"b\r\n"', "", "", "c", ""])
    for parts in range(1, len(text)):
        rows = rows_in_parts(save(text), parts, ["y"])
        assert rows == [["a"], [""], ["b\r\n"], [""], [""], ["c"]]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ('"""","""",""""', ['"', '"', '"']),
        ("\ufeffa,b,c", ["\ufeffa", "b", "c"]),
        (' "", "", ""', ["", "", ""]),
    ],
)
def test_an_odd_row_is_read_alike_wherever_the_cuts_fall(save, small_steps, line, row):
    text = f"x,z,y\n1,2,3\n{line}\n1,2,3\n,,\n"
    for parts in range(1, len(text)):
        assert rows_in_parts(save(text), parts) == [["1", "2", "3"], row, ["1", "2", "3"]]


def test_titles_footers_and_encodings_are_cut_too(save, small_steps):
    rows = [[f"é{row}", "€", "a"] for row in range(30)]
    text = "\n".join(["Title", "x,z,y", *map(",".join, rows), "", "Sum: 3", "Page 1", ",,", ""])
    for parts in range(1, 8):
        path = save(text.encode("cp1252"))
        assert rows_in_parts(path, parts, encoding="cp1252", skip_footer=2) == rows


@pytest.mark.parametrize("quote", ['"', ""])
def test_a_row_past_the_limit_is_read_right_or_refused(save, small_steps, quote):
    """A rank that starts inside the long cell sees only lines that look like rows."""
    long_cell = ("1,2,3\n" if quote else "123456") * 80
    rows = [["a", "b", "c"]] * 120 + [["a", long_cell, "c"]] + [["a", "b", "c"]] * 20
    lines = [f"{x},{quote * (z != 'b')}{z}{quote * (z != 'b')},{y}\n" for x, z, y in rows]
    for parts in range(1, 30):
        try:
            found = rows_in_parts(save("".join(["x,z,y\n", *lines])), parts)
        except InputError as error:
            found = rows if "quote" in str(error) else str(error)
        assert found == rows


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1,2", "line 204, the row '1,2' has 2 cells"),
        (b'1,"2,3\n4,"5",6', "a quote on line 204"),
        (b'1,2,"3', "line 204"),
        (b"1,\xfc,3", "line 204 of .* is not UTF-8"),
    ],
)
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_an_error_has_its_line_on_any_rank(save, small_steps, row, cause, end):
    lines = [b"Title", b"x,z,y", b"", *[b'1,"2' + end + b'2",3'] * 100, row, *[b"1,2,3"] * 9]
    for parts in (1, 2, 5):
        with pytest.raises(InputError, match=cause):
            rows_in_parts(save(end.join(lines)), parts)
