"""The rewrites by which XNNPACK does without some values altogether. Upstream: xnn_subgraph_optimize."""

from math import prod

from arenalab.lite.delegates.xnnpack.checks import FLOAT, QUANTIZED
from arenalab.lite.delegates.xnnpack.graph import Operator, XnnGraph, XnnValue
from arenalab.trace.delegate_events import Removal

CAN_CLAMP = ("convolution", "depthwise", "deconvolution", "dense", "pool")
LONGEST_TABLE = 10  # operators


def optimize(graph: XnnGraph) -> None:
    clean_up(graph)
    fuse(graph)
    for operator in graph.operators:
        fuse_unary_quantized_into_lut(graph, operator)
    fixed: set[XnnValue] = {value for value in graph.values if value.is_static}  # whose shapes no resize can change
    for operator in graph.operators:
        optimize_common_subgraphs(graph, operator, fixed)
    clean_up(graph)


def clean_up(graph: XnnGraph) -> None:
    for operator in reversed(graph.operators):
        if len(operator.outputs) == 1 and not graph.readers(operator.output):
            graph.remove(operator, operator.output, Removal.UNREAD)
    graph.operators = [operator for operator in graph.operators if operator.type]


def fuse(graph: XnnGraph) -> None:
    """Look at each value that goes from one operator straight to one other."""
    places = {operator: place for place, operator in enumerate(graph.operators)}

    def is_untouched(variable: XnnValue, first: Operator, last: Operator) -> bool:
        between = graph.operators[places[first] + 1 : places[last]]
        return not any(variable in operator.inputs + operator.outputs for operator in between)

    for value in graph.values:
        producer, consumer = graph.producer.get(value), graph.only_consumer(value)
        if not (producer and consumer and value.is_internal):
            continue
        if producer.type == "pad" and can_pad_by_itself(consumer, producer):
            graph.replace_input(consumer, value, producer.inputs[0])
            graph.remove(producer, value, Removal.PADDING)
        elif consumer.type == "copy" and is_untouched(consumer.output, producer, consumer):
            graph.replace_output(producer, value, consumer.output)
            graph.remove(consumer, value, Removal.SAME_BYTES)
        elif producer.type == "copy" and is_untouched(producer.inputs[0], producer, consumer):
            graph.replace_input(consumer, value, producer.inputs[0])
            graph.remove(producer, value, Removal.SAME_BYTES)


def can_pad_by_itself(operator: Operator, pad: Operator) -> bool:
    """A convolution can, in height and width, unless its own padding depends on the size of the image."""
    if operator.type not in ("convolution", "depthwise"):
        return False
    options, padding = operator.source.options, pad.source.input(1).array
    is_fixed = options["padding"] == "VALID" or options["stride_h"] == options["stride_w"] == 1
    return is_fixed and not padding[[0, 3]].any()


def fuse_unary_quantized_into_lut(graph: XnnGraph, first: Operator) -> None:
    """A chain of functions from one byte to one byte is a table of 256 entries, whatever types lie between."""
    input = sole_variable(first, set())
    if input is None or input.type not in QUANTIZED:
        return
    chain, seen = [first], {*first.inputs, first.output}
    while len(chain) < LONGEST_TABLE and (next := graph.only_consumer(chain[-1].output)) and sole_variable(next, seen):
        chain.append(next)
        seen.update(next.inputs, next.outputs)
    while chain and chain[-1].output.type not in QUANTIZED:
        chain.pop()
    if len(chain) > 1:
        graph.set_inputs(chain[-1], [input])
        chain[-1].type, chain[-1].function = "unary", "table"
        for operator in chain[:-1]:
            graph.remove(operator, operator.output, Removal.TABLE)


def sole_variable(operator: Operator, seen: set[XnnValue]) -> XnnValue | None:
    """The one value on whose element each element of the output depends, if there is one."""
    if operator.type == "unary" and operator.function != "table":
        return operator.inputs[0]
    if operator.type != "binary":
        return None
    a, b = operator.inputs
    if is_scalar(a) and not b.is_static:
        return b
    return a if (is_scalar(b) and not a.is_static) or {a, b} <= seen else None


def is_scalar(value: XnnValue) -> bool:
    return value.is_static and prod(value.shape) == 1


def optimize_common_subgraphs(graph: XnnGraph, operator: Operator, fixed: set[XnnValue]) -> None:
    if operator.type in ("unary", "binary") and fixed.issuperset(operator.inputs):
        fixed.add(operator.output)
    if operator.type == "binary":
        make_unary(graph, operator)
    if operator.function in ("clamp", "copy"):
        merge_clamps(graph, operator)
    elif operator.function in ("SUM", "MEAN"):
        reduce_squares(graph, operator)
    elif operator.type == "reshape" and has_fixed_shape(operator):
        fixed.add(operator.output)
        merge_reshapes(graph, operator, fixed)
    elif operator.type in ("dense", "matmul"):
        absorb_transpose(graph, operator)


def make_unary(graph: XnnGraph, operator: Operator) -> None:
    """x × x is a square, and the larger or the smaller of x and a number is a clamp."""
    a, b = operator.inputs
    if operator.function == "MUL" and a is b:
        operator.type, operator.function = "unary", "SQUARE"
    elif operator.function in ("MAXIMUM", "MINIMUM"):
        input, bound = (a, b) if is_scalar(b) else (b, a)
        if is_scalar(bound) and len(bound.shape) <= len(input.shape):
            graph.set_inputs(operator, [input])
            operator.type, operator.function = "unary", "clamp"


def merge_clamps(graph: XnnGraph, clamp: Operator) -> None:
    input, producer = clamp.inputs[0], graph.producer.get(clamp.inputs[0])
    if producer and graph.readers(input) == 1 and (producer.type in CAN_CLAMP or producer.function == "clamp"):
        graph.replace_output(producer, input, clamp.output)
        graph.remove(clamp, input, Removal.CLAMP)
    elif clamp.function == "copy":  # it clamps nothing
        short_circuit(graph, clamp)


def reduce_squares(graph: XnnGraph, reduce: Operator) -> None:
    """It squares as it adds up. The squares themselves stay only if something else reads them."""
    squares, producer = reduce.inputs[0], graph.producer.get(reduce.inputs[0])
    if producer and producer.function == "SQUARE" and squares.type in FLOAT:
        graph.set_inputs(reduce, producer.inputs[:1])
        if not graph.readers(squares):
            graph.remove(producer, squares, Removal.SQUARES)


def has_fixed_shape(reshape: Operator) -> bool:
    op = reshape.source
    if op.name != "RESHAPE":
        return False
    return all(n > 0 for n in (op.input(1).array.ravel() if len(op.inputs) > 1 else op.options.get("new_shape", ())))


def merge_reshapes(graph: XnnGraph, reshape: Operator, fixed: set[XnnValue]) -> None:
    """Of two in a row the second is enough, and one that changes nothing can go."""
    input = reshape.inputs[0]
    while (producer := graph.producer.get(input)) and producer.type == "reshape" and graph.readers(input) == 1:
        graph.set_inputs(reshape, producer.inputs)
        graph.remove(producer, input, Removal.SAME_BYTES)
        input = reshape.inputs[0]
    is_idle = input.is_static or input.shape == reshape.output.shape
    if is_idle and input in fixed and graph.readers(input) == 1 and not reshape.output.is_output:
        input.shape = reshape.output.shape
        short_circuit(graph, reshape)


def short_circuit(graph: XnnGraph, operator: Operator) -> None:
    """Make one value of an operator's input and output. One that LiteRT knows of must stay."""
    lost, kept = operator.output, operator.inputs[0]
    if lost.is_output:
        if kept.is_output or kept not in graph.producer:
            return
        lost, kept = kept, lost
        graph.replace_output(graph.producer[lost], lost, kept)
    graph.remove(operator, lost, Removal.SAME_BYTES)
    for consumer in list(graph.consumers[lost]):
        graph.replace_input(consumer, lost, kept)


def absorb_transpose(graph: XnnGraph, product: Operator) -> None:
    """The second operand is packed anyway, and packing can swap its last two axes for nothing."""
    weights, producer = product.inputs[1], graph.producer.get(product.inputs[1])
    if producer and producer.function == "TRANSPOSE" and graph.readers(weights) == 1:
        rank = len(weights.shape)
        if (producer.source.input(1).array % rank).tolist() == [*range(rank - 2), rank - 1, rank - 2]:
            graph.set_inputs(product, [product.inputs[0], producer.inputs[0], *product.inputs[2:]])
            if not graph.readers(weights):
                graph.remove(producer, weights, Removal.TRANSPOSED)
