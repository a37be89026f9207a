import csv
import io
import json

import pytest

import arenalab
from arenalab.common.errors import UsageError
from flawed import stateful


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_both_formats_hold_the_plan(runtime, tmp_path):
    plan = arenalab.plan(stateful(), runtime=runtime)
    assert plan.to_json(tmp_path / "plan.json") == (tmp_path / "plan.json").read_text()
    assert json.loads(plan.to_json()) == plan.to_dict()
    plan.to_csv(tmp_path / "plan.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "plan.csv").read_text())))
    placed = {(row["index"], row["offset"], row["bytes"]) for row in rows}
    assert {(str(b.tensor.index), str(b.offset), str(b.bytes)) for b in plan.layout.blocks} <= placed
    assert any(row["temporary_of"] == "0" for row in rows) and {row["format_version"] for row in rows} == {"1"}


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), ("-2", "'-2"), ("@a", "'@a"), ("007", "'007"), ("\t=1", "'\\t=1"), ('a,"b"\n', 'a,"b"\\n')],
)
def test_a_name_stays_text(name, cell):
    g = arenalab.Graph()
    g.output(g.neg(g.input(name, (1,))))
    plan = arenalab.plan(g)
    assert next(csv.DictReader(io.StringIO(plan.to_csv())))["name"] == cell
    assert json.loads(plan.to_json())["tensors"][0]["name"] == name


@pytest.mark.parametrize("separator", ";,|\t ")
@pytest.mark.parametrize("formula", ["=1+1", " +1", '"@a"', "-1;=2"])
def test_no_cell_starts_a_formula_whatever_the_rows_are_split_at(separator, formula):
    g = arenalab.Graph()
    g.output(g.neg(g.input(f"a{separator}{formula}", (1,)), name="conv/Relu;conv/BiasAdd"))
    text = arenalab.plan(g).to_csv()
    cells = [cell.lstrip('" ') for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert "conv/Relu;conv/BiasAdd" in text


def test_a_folder_that_is_not_there(tmp_path):
    with pytest.raises(UsageError, match="Cannot write"):
        arenalab.plan(stateful()).to_csv(tmp_path / "absent" / "plan.csv")
    assert not list(tmp_path.iterdir())
