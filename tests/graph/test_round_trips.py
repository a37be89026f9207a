from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import ModelError
from arenalab.graph.elements import DTYPES, UNSIZED, byte_size, decode, encode
from arenalab.graph.flatbuffer.schema import OPERATORS, default_options
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, Node, Quantization, Signature, SubgraphSpec
from edits import with_node, with_tensor
from judges import SHARED, needs_shared, real_lite, run_real

X = np.float32([[1, -2]])


def reread(model):
    return replace(arenalab.load(write(model), model.name), content=model.content)


@pytest.mark.parametrize("name", ["tour", "dynamic", "loop", "counter"])
def test_a_model_survives_our_writer_and_literts(name, repacked):
    model = arenalab.load(arenalab.example(name).to_bytes())
    assert write(model) == model.content
    assert replace(arenalab.load(repacked(model.content)), content=model.content) == model


@needs_shared
@pytest.mark.parametrize("name", ["kws_ref_model", "trained_lstm_int8", "multi_signature_model", "gru_while", "norm"])
def test_a_converters_model_survives(name):
    model = arenalab.load(SHARED / "models" / f"{name}.tflite")
    assert reread(model) == model
    assert real_lite(write(model)).get_signature_list() == real_lite(model.content).get_signature_list()


def other_than(name, value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, tuple):
        return (1, 1) if name == "branch_subgraph_indices" else (1, 0)
    return 1 if isinstance(value, int | float) else value


def test_every_option_of_every_operator_survives():
    ops = [op for op in OPERATORS.values() if op != "CUSTOM"]
    nodes = [Node(op, (), (), {name: other_than(name, v) for name, v in default_options(op).items()}) for op in ops]
    graphs = (SubgraphSpec("main", (), tuple(nodes), (), ()), SubgraphSpec("callee", (), (), (), ()))
    assert sum(len(node.options) for node in nodes) > 200
    assert reread(Model("all", graphs)).subgraphs == graphs


def test_options_are_where_litert_looks_for_them(small, schema):
    options = {"padding": "VALID", "stride_w": 2, "stride_h": 3, "fused_activation_function": "RELU6"}
    content = with_node(small, 0, op="CONV_2D", options=options)
    stored = schema.ModelT.InitFromPackedBuf(content, 0).subgraphs[0].operators[0].builtinOptions
    assert (stored.padding, stored.strideW, stored.strideH, stored.fusedActivationFunction) == (1, 2, 3, 3)
    assert arenalab.load(content).main.nodes[0].options == {**default_options("CONV_2D"), **options}


@pytest.mark.parametrize(
    "changes",
    [
        {"op": "Mine", "is_custom": True, "custom_options": b"\0\1\2", "version": 3},
        {"op": "BUILTIN_400", "intermediates": (0, 1), "inputs": (2, -1)},
    ],
)
def test_a_nodes_fields_survive(small, changes):
    assert arenalab.load(with_node(small, 1, **changes)).main.nodes[1] == replace(small.main.nodes[1], **changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"quantization": Quantization((0.5, 0.25, 2.0), (-128, 0, 2**40), axis=1), "type": "int8"},
        {"shape_signature": (-1, 3), "is_variable": True},
        {"shape": ()},
        {"shape": (0, 3), "data": b""},
    ],
)
def test_a_tensors_fields_survive(small, changes):
    changes = {"shape": (1, 3)} | changes
    assert arenalab.load(with_tensor(small, 0, **changes)).main.tensors[0] == replace(small.main.tensors[0], **changes)


def test_metadata_and_signatures_survive(small):
    signatures = (Signature("entrée", 0, {"in": 0}, {"first": 2, "last": 4}),)
    model = replace(small, signatures=signatures, metadata={"note": b"\0\xff", "empty": b""}, description="é")
    assert reread(model) == model
    assert real_lite(write(model)).get_signature_list() == {"entrée": {"inputs": ["in"], "outputs": ["first", "last"]}}


def test_weights_are_aligned_and_not_copied(small):
    weights, whole = (np.frombuffer(data, np.uint8) for data in (small.main.tensors[1].data, small.content))
    assert np.shares_memory(weights, whole) and (weights.ctypes.data - whole.ctypes.data) % 16 == 0


def test_data_stored_past_the_flatbuffer(small, repacked):
    weights, start = bytes(small.main.tensors[1].data), 4096

    def move_out(stored):
        buffer = stored.buffers[stored.subgraphs[0].tensors[1].buffer]
        buffer.data, buffer.offset, buffer.size = None, start, len(weights)
        stored.subgraphs[0].outputs = [2]
        custom = stored.subgraphs[0].operators[1]
        custom.largeCustomOptionsOffset, custom.largeCustomOptionsSize = start + 4, 4

    content = repacked(small.content, move_out).ljust(start, b"\0") + weights
    assert arenalab.load(content).main.tensors == small.main.tensors
    assert run_real(real_lite(content), [X])[0].tolist() == [[-3, -5, -7]]
    with pytest.raises(ModelError, match="cut short"):
        arenalab.load(content[:-1])
    custom = repacked(with_node(small, 1, op="Mine", is_custom=True), move_out).ljust(start, b"\0") + weights
    assert arenalab.load(custom).main.nodes[1].custom_options == weights[4:8]


@pytest.mark.parametrize("absent", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_field_gives_the_operator(small, repacked, absent):
    content = repacked(small.content, lambda stored: [setattr(code, absent, 0) for code in stored.operatorCodes])
    assert [node.op for node in arenalab.load(content).main.nodes] == ["FULLY_CONNECTED", "NEG", "ADD"]
    assert run_real(real_lite(content), [X])[0].tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("type", [type for type in DTYPES if type not in UNSIZED])
def test_elements_survive(type):
    array = np.array([[1, 0, -2 if DTYPES[type].kind == "i" else 1]] * 3).astype(DTYPES[type])
    data = encode(array, type)
    assert len(data) == byte_size(type, (3, 3))
    np.testing.assert_array_equal(decode(data, type, (3, 3)), array)


def test_packed_elements_start_at_the_lowest_bits_and_strings_at_their_offsets():
    assert decode(b"\x8f", "int4", (2,)).tolist() == [-1, -8]
    assert decode(b"\x8f", "uint4", (2,)).tolist() == [15, 8]
    assert decode(bytes([0b10_11_00_01]), "int2", (4,)).tolist() == [1, 0, -1, -2]
    assert decode(encode(np.array(["é", ""], object), "string"), "string", (2,)).tolist() == ["é".encode(), b""]
