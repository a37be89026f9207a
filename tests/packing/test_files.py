import pytest

from arenalab.common.errors import UsageError
from arenalab.packing.command import pack_file
from arenalab.packing.problem import Buffer
from arenalab.packing.table import read_table

PLAIN = "id,lower,upper,size\na,0,3,4\nb,3,9,4\nc,0,9,8\n"
PACKED = "id,lower,upper,size,offset\na,0,3,4,8\nb,3,9,4,8\nc,0,9,8,0\n"
SPELLINGS = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "blank rows": "\n" + PLAIN.replace("\n", "\n,,,\n\n"),
    "title": "sep=;\nMy buffers, by size\n" + PLAIN.replace(",", ";"),
    "letter case": PLAIN.replace("id,lower,upper,size", "ID,Lower,UPPER,Size"),
    "spaces and quotes": PLAIN.replace(",", " , ").replace("4", '"4"'),
    "margins": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "decimals": PLAIN.replace(",", ";").replace("4", "4,00").replace("8", "8.0"),
}


@pytest.fixture
def problem(tmp_path):
    return tmp_path / "problem.csv"


def packed(problem, text, capacity=None):
    problem.write_bytes(text.encode())
    pack_file(problem, problem.with_name("out.csv"), capacity, 60)
    return problem.with_name("out.csv").read_bytes().decode()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_output(problem, spelling):
    assert packed(problem, SPELLINGS[spelling], 12) == PACKED


def test_column_order_and_other_columns_survive(problem):
    text = "Size;Note;Upper;ID;Lower\n4;x, y;3;größe;0\n8;;9;007;0\n"
    assert packed(problem, text) == 'size,Note,upper,id,lower,offset\n4,"x, y",3,größe,0,0\n8,,9,007,0,4\n'


@pytest.mark.parametrize(("header", "last"), [("id,lower,upper,size", 2), ("buffer_id,start,end,size", 3)])
def test_upper_is_excluded_and_end_is_included(problem, header, last):
    problem.write_text(f"{header}\na,0,3,4\n")
    assert read_table(problem).buffers == [Buffer(0, 4, 0, last)]


def test_offsets_pin_and_alignment_holds(problem):
    header = "id,offset,lower,upper,size,alignment\n"
    assert packed(problem, header + "a,0,0,3,4,16\nb,,0,3,8,16\n", 24) == header + "a,0,0,3,4,16\nb,16,0,3,8,16\n"


@pytest.mark.parametrize("size", ['"4,096"', "4k", "4 KiB", "0x1000", "4096 B", "4*1024"])
@pytest.mark.parametrize("separator", ",;")
def test_a_size_is_read_as_a_budget_is(problem, size, separator):
    text = "id,lower,upper,size,offset\na,0,3,{},0x0\n".replace(",", separator).format(size)
    assert packed(problem, text) == "id,lower,upper,size,offset\na,0,3,4096,0\n"


def test_a_header_alone_is_an_empty_problem(problem):
    assert packed(problem, "id,lower,upper,size\n") == "id,lower,upper,size,offset\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "row 1: no column is named id or lower or upper or size"),
        ("\nid;lower;upper;bytes\n", "row 2: no column is named size"),
        ("id,lower,upper,size,Size\n", "row 1: two columns give the size"),
        (PLAIN + "\nd,0,1,1.024\n", "row 6: size is '1.024'"),
        (PLAIN + "d,0,1,4.000\n", "row 5: size is '4.000'"),
        (PLAIN + 'd,"0,000",1,4\n', "row 5: lower is '0,000'"),
        (PLAIN + "d,0,1,1.05E+06\n", "row 5: size is '1.05E"),
        (PLAIN + "d,0,1,1,024\n", "row 5: '024' is in column 5"),
        (PLAIN + "d,0,1\n", "row 5: size is ''"),
        (PLAIN + "d,0,1,-4\n", "row 5: size is -4"),
        (PLAIN + "d,2,2,4\n", "row 5: a life from 2 to 2 is empty"),
        (PLAIN + "a,0,1,4\n", "row 5: the id 'a' is also in row 2"),
        (PLAIN + "Total,3,21,16\n", "row 5: this looks like a row of totals"),
        (PLAIN + ",0,1,4\n", "row 5: the id is empty"),
        ("id,lower,upper,size,gaps\na,0,9,4,2-3\n", "row 2: gaps"),
        ("id,lower,upper,size,alignment\na,0,9,4,2\nb,0,9,4,4\n", "row 3: alignment is 4, but 2"),
        (PACKED.replace("4,8", "4,7", 1), "row 4: its offset overlaps the buffer in row 2"),
    ],
)
def test_errors_name_the_file_and_the_row(problem, text, message):
    with pytest.raises(UsageError, match=f"problem.csv, {message}"):
        packed(problem, text)
    assert list(problem.parent.iterdir()) == [problem]


def test_unreadable_files(problem):
    with pytest.raises(UsageError, match="Cannot read"):
        read_table(problem)
    problem.write_text(PLAIN, encoding="utf-16")
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read_table(problem)


def test_nothing_is_written_if_the_capacity_is_not_met(problem):
    problem.write_text(PLAIN)
    out = problem.with_name("out.csv")
    out.write_text("earlier")
    packing = pack_file(problem, out, 11, 60)
    assert packing.height == 12 and "at least 12 B" in packing.note
    assert out.read_text() == "earlier"


def test_the_input_is_overwritten_only_on_request(problem):
    problem.write_text(PLAIN)
    with pytest.raises(UsageError, match="is the input"):
        pack_file(problem, problem.parent / ".." / problem.parent.name / problem.name, None, 60)
    assert problem.read_text() == PLAIN
    pack_file(problem, problem, None, 60, overwrite_input=True)
    assert problem.read_text() == PACKED


def test_a_missing_output_folder_is_refused_before_the_search(problem):
    problem.write_text(PLAIN)
    with pytest.raises(UsageError, match="folder that exists"):
        pack_file(problem, problem.parent / "absent" / "out.csv", None, 60, on_progress=pytest.fail)
