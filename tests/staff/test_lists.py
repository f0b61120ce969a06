"""Staff lists as people have them. Everybody in them is made up."""

import io
import zipfile

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from ivr.access.staff.headings import Field
from ivr.access.staff.lists import read_list
from ivr.errors import InputError

ROWS = [
    ["Full Name", "Staff number", "Telephone", "Department"],
    ["Zoë Example", "0017", "+49 (30) 555-0199", "Human Resources"],
    ["José Sample", "0018", "202", "IT"],
]
PEOPLE = [
    {"name": "Zoë Example", "external_id": "0017", "phone": "+49305550199", "groups": ["human-resources"]},
    {"name": "José Sample", "external_id": "0018", "phone": "202", "groups": ["it"]},
]


def text(rows, separator=";"):
    return "".join(separator.join(row) + "\r\n" for row in rows)


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for line, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(line, 0, row)
    return file.getvalue()


def read(data, **chosen):
    return read_list(data.encode() if isinstance(data, str) else data, "staff", chosen)


def people(data, **chosen):
    staff = read(data, **chosen)
    assert (staff.questions, staff.mistakes) == ([], [])
    return [{key: value for key, value in entry.values.items() if key != "folded_name"} for entry in staff.entries]


@pytest.mark.parametrize(
    "data",
    [
        text(ROWS).encode("cp1252"),
        text(ROWS, "\t").encode("utf-16"),
        text(ROWS, ",").encode("utf-8-sig"),
        text([["Staff, by name"], [], *ROWS, [], ["Total", "2"], ["Exported on 1 May"]]),
        text([[heading.upper().replace(" ", "_") for heading in ROWS[0]], *ROWS[1:]]),
        text([["Mitarbeiter", "Personal-Nr.", "Telefon (dienstlich)", "Abteilung"], *ROWS[1:]]),
        workbook(Staff=ROWS),
        workbook(Notes=[["Read me"]], Staff=[["Staff"], [], *ROWS[:2], ["José Sample", "0018", 202, "IT"]]),
    ],
    ids=range(8),
)
def test_a_list_reads_the_same_however_it_was_saved(data):
    assert people(data) == PEOPLE


@pytest.mark.parametrize(
    "table",
    [
        "Vorname;Name\nZoë;Example",
        "Name,Surname\nZoë,Example",
        "Last name,First name\nExample,Zoë",
        "Name,Vorname,Nachname\nExample Z.,Zoë,Example",
        "Name,First name\nZoë Example,Zoë",
        'DisplayName,Name\n"Example, Zoë",Zoë Example',
    ],
)
def test_a_name_is_put_together(table):
    assert people(table) == [{"name": "Zoë Example"}]


def test_an_export_from_powershell():
    header = "SamAccountName,Name,EmployeeID,ipPhone,mobile,mail,MemberOf,preferredLanguage,Enabled"
    groups = r"CN=Help Desk,OU=Groups,DC=example;CN=Sales\, North,CN=Users,DC=example"
    row = f'zoe,Zoë Example,17,201,+49 171 5550000,zoe@example.org,"{groups}",fr-FR,False'
    staff = read(f"#TYPE Selected.ADUser\r\n{header}\r\n{row}\r\n".encode("utf-16"))
    assert [column.heading for column in staff.columns if not column.field] == ["SamAccountName", "mobile"]
    [entry] = staff.entries
    assert [entry[key] for key in ("external_id", "phone", "email", "language")] == [
        "17",
        "201",
        "zoe@example.org",
        "fr",
    ]
    assert (entry["groups"], entry.active) == (["help-desk", "sales-north"], False)


@pytest.mark.parametrize(
    ("cell", "phone"),
    [
        ("201.0", "201"),
        ("2,01E+02", "201"),
        ("+44 (0)20 7946 0000", "+442079460000"),
        ("030/555 0199", "0305550199"),
        ("+49 30/5550199", "+49305550199"),
        ("01.23.45.67.89", "0123456789"),
        ("\u202a+1 555\u00a00100\u202c", "+15550100"),
        ("'0201", "0201"),
        ("n/a", None),
        ("-", None),
    ],
)
def test_a_phone_is_the_number_that_was_meant(cell, phone):
    assert people(f"name;phone\nAda;{cell}")[0].get("phone") == phone


def test_all_mistakes_are_listed_at_once():
    rows = [
        "Ada;201/202;;",
        "Bo;201 or 202;;",
        ";1;;",
        "Cy;4.93E+11;cy at home;",
        "Di;;;perhaps",
        "Ed;1;;;more",
        "#N/A;;;",
    ]
    mistakes = read("\n".join(["name;phone;e-mail;active", *rows])).mistakes
    causes = ["several phone", "not a phone", "empty", "rounded", "one e-mail", "yes or no", "more cells", "not a name"]
    assert [(int(each[5]), cause in each) for each, cause in zip(mistakes, causes, strict=True)] == [
        (line, True) for line in (2, 3, 4, 5, 5, 6, 7, 8)
    ]


@pytest.mark.parametrize(
    ("table", "question", "answer"),
    [
        ("name,Telephone,Work phone\nAda,1,201", "could each be the phone", {"Work phone": Field.PHONE}),
        ("name,Phoen number\nAda,201", 'Is the column "Phoen number" the phone', {"2": Field.PHONE}),
        ("Who,Phone\nAda,201", "Which column has the names", {"who": Field.NAME}),
    ],
)
def test_a_doubtful_column_is_a_question_that_can_be_answered(table, question, answer):
    assert question in read(table).questions[0]
    assert people(table, **answer) == [{"name": "Ada", "phone": "201"}]


def test_what_is_not_read_is_named():
    staff = read(workbook(Staff=[["May"], ["Name", "Floor"], ["Ada", 2], ["Total", 1]], Leavers=[["Name"], ["Bo"]]))
    assert [(column.heading, column.field) for column in staff.columns] == [("Name", Field.NAME), ("Floor", None)]
    assert all(any(word in remark for remark in staff.remarks) for word in ("Leavers", "line 2", "Total"))


def zipped(**parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"name\n", "0 rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (workbook(Staff=ROWS)[:2000], "damaged"),
        (zipped(mimetype="application/vnd.oasis.opendocument.spreadsheet"), "Save it as .xlsx"),
        (workbook(Staff={0: ["Name"], 1_000_000: [None] * 5000 + ["far away"]}), "limit of 2,000,000 cells"),
        (zipped(**{"xl/workbook.xml": bytes(65 * 2**20)}), "unpacks to more"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*ROWS[0], *ROWS[1], *',;\t\n"=', "CN=", "Name", "Enabled", "\x1b", "🙂"]), max_size=30)
)
def test_any_text_gives_people_or_a_message(pieces):
    try:
        staff = read("".join(pieces))
    except InputError:
        return
    assert staff.entries or staff.questions or staff.mistakes or staff.remarks
