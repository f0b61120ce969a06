import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivr import tables
from ivr.errors import InputError
from ivr.tables import format_table, parse_table, read_table, write_table

PEOPLE = [{"name": "Müller, Jo", "external_id": "007"}, {"name": "Al", "external_id": ""}]


def parsed(text):
    return parse_table(text if isinstance(text, bytes) else text.encode(), "people.csv", ["name"], ["external_id"])


@pytest.mark.parametrize(
    "text",
    [
        'name,external_id\n"Müller, Jo",007\nAl,\n',
        '\ufeffname,external_id\r\n"Müller, Jo",007\r\nAl,',
        'name,external_id\r"Müller, Jo",007\rAl,\r',
        'name,external_id\n"Müller, Jo",007\nAl,\n'.encode("cp1252"),
        'name,external_id\n"Müller, Jo",007\nAl,\n'.encode("utf-16"),
        "sep=;\nName;External ID\nMüller, Jo;007\nAl;\n",
        "NAME\texternal-id\nMüller, Jo\t007\nAl\t\n",
        "name|external_id\nMüller, Jo|007\nAl|\n",
        ' name , "external_id" \n "Müller, Jo" , 007\u00a0\n Al , \n',
        'Staff list,,\nAs of "May,,\n,,\nname,external_id,\n\n"Müller, Jo",007,\n,,\nAl,,\n\n',
        ',external_id,note,name\n0,007,"two\nlines","Müller, Jo"\n1,,,Al\n',
        'name,external_id\n"Müller, Jo",007\nname,external_id\nAl,\n',
        'name,external_id\n"Müller, Jo",007\n\ufeffname,external_id\nAl,\n',
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(text):
    assert [row.cells for row in parsed(text)] == PEOPLE


def test_a_single_column_keeps_its_commas_only_in_quotes():
    assert parsed('name\n"Müller, Jo"\n')[0]["name"] == "Müller, Jo"
    with pytest.raises(InputError, match=r"line 2: .* put quotes"):
        parsed("name\nMüller, Jo\n")


def test_rows_know_their_line_in_the_file():
    rows = parsed('Title\n\nname,note\nJo,"a\nb"\n\nAl,\n')
    assert [row.line for row in rows] == [4, 7]
    assert str(rows[1].error("no")) == "people.csv, line 7: no"
    assert rows[1]["external_id"] == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column 'name'"),
        ("Jo,007\n", "no column 'name'"),
        ("name,Name\nJo,Al\n", "two columns named 'name'"),
        ("name,extrenal id\nJo,7\n", "name it 'external_id'"),
        ("external_id,name\n7\n", "line 2: it has 1 of the header's 2 cells"),
        ('name\n"Jo\nAl\n', "line 2: .*closing quote"),
        ('name,note\nJo,"tall\nAl,\n', "line 2: .*closing quote"),
        (b"name\nJo\0\x81\n", "CSV UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parsed(text)


@pytest.mark.parametrize(
    ("row", "value"), [("a;1,5", 1.5), ("a;1,250", 1.25), ('a,"0,250"', 0.25), ("a,1.250", 1.25), ("a,1E-2", 0.01)]
)
def test_numbers(row, value):
    assert parsed(f"name{row[1]}external_id\n{row}")[0].number("external_id") == value


@pytest.mark.parametrize("cell", ["nan", "inf", "1_0", "0:01", "1.234,5", "1,250"])
def test_numbers_that_could_be_misread_are_refused(cell):
    with pytest.raises(InputError, match=f"line 2: external_id .*{cell}"):
        parsed(f'name,external_id\na,"{cell}"')[0].number("external_id")


def test_limits(monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    assert len(parsed("name\na\nb\n")) == 2
    with pytest.raises(InputError, match="limit of 2 rows"):
        parsed("name\na\nb\nc\n")
    with pytest.raises(InputError, match="limit of 32 MB"):
        parsed(bytes(tables.MAX_BYTES + 1))


@pytest.mark.parametrize(
    ("row", "count", "cause"),
    [("a\n", 15_000_000, "rows"), ("a\r", 300_000, "rows"), ("\n", 30_000_000, "rows"), (",", 30_000_000, "cells")],
)
def test_an_oversize_table_is_refused_before_it_is_parsed(monkeypatch, row, count, cause):
    monkeypatch.setattr(tables, "_lines", lambda _: pytest.fail("it was parsed"))
    with pytest.raises(InputError, match=f"limit of .* {cause}"):
        parsed("name\n" + row * count)


def test_blank_rows_do_not_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    assert len(parsed("name,external_id\na,\nb,\n" + ",\n" * 100)) == 2


def test_a_formula_stays_text_when_the_file_is_opened_with_another_separator():
    assert format_table(["a"], [["x;=1+1;y"], ["x\t@A1"]]) == "a\nx;'=1+1;y\nx\t'@A1\n"


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    row = ["=1+1", "@A1", "-x", " +x", "\tx", "-1.5", -2, None]
    assert format_table(["a"], [row]) == "a\n'=1+1,'@A1,'-x,' +x,'\tx,-1.5,-2,\n"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("=+-@'\",; a1ü", min_size=1).filter(lambda cell: cell == cell.strip()))
def test_what_is_written_reads_back(cell):
    assert parsed(format_table(["name", "external_id"], [[cell, "1"]]))[0]["name"] == cell


def test_files(tmp_path):
    write_table(tmp_path / "a.csv", ["name"], [["Müller"]])
    assert read_table(tmp_path / "a.csv", ["name"])[0]["name"] == "Müller"
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "b.csv", ["name"])
    with pytest.raises(InputError, match="cannot be written"):
        write_table(tmp_path, ["name"], [])
