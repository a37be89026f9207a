import flatbuffers
import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import ModelError


@pytest.fixture
def small():
    """Tensors: 0 x, 1 w, 2 a, 3 b, 4 y. Nodes: FULLY_CONNECTED, NEG, ADD."""
    g = arenalab.Graph()
    a = g.fully_connected(g.input("x", (1, 2)), g.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], name="w"), name="a")
    g.output(g.add(a, g.neg(a, name="b"), name="y"))
    g.signature()
    return arenalab.load(g.to_bytes())


@pytest.fixture
def schema():
    return pytest.importorskip("ai_edge_litert.schema_py_generated", reason="ai-edge-litert has no wheel here")


@pytest.fixture
def repacked(schema):
    """A file as LiteRT's own writer leaves it after an edit, which may use fields that our writer lacks."""

    def repacked(content, edit=lambda stored: None):
        stored, builder = schema.ModelT.InitFromPackedBuf(content, 0), flatbuffers.Builder()
        edit(stored)
        builder.Finish(stored.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    return repacked


@pytest.fixture
def assert_refused(tmp_path, capsys):
    """The API raises, and the command line says the same in one line and exits 2."""

    def assert_refused(content, cause):
        path = tmp_path / "model.tflite"
        path.write_bytes(content)
        with pytest.raises(ModelError, match=rf"^Cannot open model\.tflite: .*{cause}.*\. [A-Z].*\.$") as caught:
            arenalab.plan(path)
        assert len(str(caught.value)) < 220
        for command in ("plan", "check"):
            assert main([command, str(path)]) == 2
            assert capsys.readouterr() == ("", f"arenalab: {caught.value}\n")

    return assert_refused


@pytest.fixture
def assert_accepted(tmp_path, capsys):
    """Returns the model, and what the command line printed."""

    def assert_accepted(content, name="model.tflite"):
        path = tmp_path / name
        path.write_bytes(content)
        assert main(["plan", str(path)]) == 0
        out, err = capsys.readouterr()
        assert f" {arenalab.plan(path).needed_bytes:,} B" in out.splitlines()[0] and not err
        return arenalab.load(path), out

    return assert_accepted
