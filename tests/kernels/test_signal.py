"""Micro's signal operators, judged by the real Micro: head, tail, smallest arena, and every bit of the outputs."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import arenalab
from arenalab.common.errors import KernelError
from arenalab.graph.model import TensorSpec
from micro_judge import Case, judge, run_ours

T = {"float32": 0, "int32": 2, "int16": 7}
NOISE = {
    "alternate_one_minus_smoothing": 15401,
    "alternate_smoothing": 983,
    "min_signal_remaining": 819,
    "num_channels": 41,
    "one_minus_smoothing": 15975,
    "smoothing": 409,
    "smoothing_bits": 10,
    "spectral_subtraction_bits": 14,
}
FLAG, SHIFT = ("bool", ()), ("int32", ())


def lone(op, inputs, outputs, **options):
    """Operands are (type, shape), or an array for a constant."""
    g = arenalab.Graph()
    operands = [
        g.constant(each, each.dtype.name) if isinstance(each, np.ndarray) else g.input(f"x{i}", each[1], each[0])
        for i, each in enumerate(inputs)
    ]
    specs = [TensorSpec(f"y{i}", shape, type) for i, (type, shape) in enumerate(outputs)]
    results = g.op(f"Signal{op}", *operands, outputs=specs, custom_options=bytes(flexbuffers.Dumps(options)))
    g.output(*results if isinstance(results, tuple) else (results,))
    return g.to_bytes()


def of_every_magnitude(random, spec, run):
    """The first run has only a type's extremes, the second its whole range, and later ones are ever quieter."""
    if spec.type == "float32":
        return random.standard_normal(spec.shape).astype("float32")
    if spec.shape == ():
        return np.array(run, spec.type)
    limits = np.iinfo(spec.type)
    if run == 0:
        return random.choice(np.array([limits.min, limits.max, 0, 1, 2, 3], spec.type), spec.shape)
    values = random.integers(limits.min, limits.max, spec.shape, spec.type, endpoint=True)
    return values >> random.integers(run - 1, limits.bits if run > 1 else 1, spec.shape).astype(spec.type)


def runs_for(content):
    main, random = arenalab.load(content).main, np.random.default_rng(0)
    runs = [[of_every_magnitude(random, main.tensors[i], run) for i in main.inputs] for run in range(7)]
    return (*runs, None, *runs[1:5])


def assert_as_on_micro(contents, kept=lambda outputs: outputs):
    plans = [arenalab.plan(content, runtime="micro") for content in contents]
    sizes = [(plan.smallest_arena_bytes, plan.smallest_arena_bytes - 1) for plan in plans]
    cases = [Case(content, runs_for(content), pair) for content, pair in zip(contents, sizes, strict=True)]
    for plan, case, real in zip(plans, cases, judge(cases), strict=True):
        assert real.outputs, real.log
        assert plan.verdict and not plan.warnings
        assert (plan.head_bytes, plan.tail_bytes) == (real.head, real.tail)
        if kept is not written:  # stale bytes differ from one arena to another
            assert list(real.works.values()) == [True, False]
        for ours, theirs in zip(run_ours(case.content, case.runs), real.outputs, strict=True):
            for got, wanted in zip(kept(ours), kept(theirs), strict=True):
                np.testing.assert_array_equal(got, wanted, strict=True)


def written(outputs):
    _, is_valid = outputs
    return outputs if is_valid else [is_valid]


@pytest.mark.parametrize("type", T)
def test_transforms_of_every_radix(type):
    lengths = [4, 6, 10, 24, 60, 400, 512]
    forward = [lone("Rfft", [(type, (2, n - 1))], [(type, (2, n + 2))], T=T[type], fft_length=n) for n in lengths]
    back = [lone("Irfft", [(type, (2, n + 2))], [(type, (2, n))], T=T[type], fft_length=n) for n in lengths]
    assert_as_on_micro(forward + back)


def test_window_scale_and_energy():
    frames, frame = ("int16", (2, 3, 30)), ("int16", (9,))
    assert_as_on_micro(
        [
            lone("Window", [frames, ("int16", (30,))], [frames], shift=12),
            lone("FftAutoScale", [frame], [frame, SHIFT]),
            lone("FftAutoScale", [("int16", (1,))], [("int16", (1,)), SHIFT]),
            lone("Energy", [("int16", (40,))], [("uint32", (20,))], start_index=0, end_index=20),
        ]
    )


def test_energy_writes_only_its_own_bins():
    content = lone("Energy", [("int16", (8,))], [("uint32", (4,))], start_index=1, end_index=3)
    micro = arenalab.MicroInterpreter(content)
    micro.arena[:32] = 255
    micro.set_input(np.arange(8, dtype="int16"), 0)
    micro.invoke()
    assert micro.get_output(0).tolist() == [2**32 - 1, 4 + 9, 16 + 25, 2**32 - 1]


def test_from_bins_to_features():
    channels, many = ("uint32", (41,)), ("uint32", (2000,))
    bands = [np.int16([1, 3, 4, 9]), np.int16([0, 4, 8, 12]), np.int16([4, 0, 4, 8])]
    bank = [("uint32", (17,)), ("int16", (20,)), ("int16", (20,)), *bands]
    assert_as_on_micro(
        [
            lone("FilterBank", bank, [("uint64", (3,))], num_channels=3),
            lone("FilterBankSquareRoot", [("uint64", (2000,)), SHIFT], [many]),
            lone("FilterBankSpectralSubtraction", [channels], [channels] * 2, clamping=False, **NOISE),
            lone("FilterBankSpectralSubtraction", [channels], [channels] * 2, clamping=True, **NOISE),
            lone("PCAN", [many, many, ("int16", (125,))], [many], snr_shift=6),
            lone("FilterBankLog", [many], [("int16", (2000,))], input_correction_bits=3, output_scale=64),
            lone("FilterBankLog", [many], [("int16", (2000,))], input_correction_bits=0, output_scale=4000),
        ]
    )


def test_delay_and_overlap_remember_until_a_reset():
    streams = ("int16", (2, 3, 5))
    delays = [lone("Delay", [streams], [streams], delay_length=length) for length in (0, 3, 12)]
    sums = [
        lone("OverlapAdd", [(type, (3, 2, 7))], [(type, (3, 2 * step))], T=T[type], frame_step=step)
        for type in ("int16", "float32")
        for step in (2, 7)
    ]
    assert_as_on_micro(delays + sums)


def test_framer_and_stacker_say_when_they_are_full():
    framers = [
        lone(
            "Framer", [("int16", (2, 6))], [("int16", (2, 2, size)), FLAG], frame_size=size, frame_step=3, prefill=fill
        )
        for size in (3, 8, 12)
        for fill in (False, True)
    ]
    stackers = [
        lone(
            "Stacker",
            [("int16", (4,))],
            [("int16", (4 * (left + 1 + right),)), FLAG],
            num_channels=4,
            stacker_left_context=left,
            stacker_right_context=right,
            stacker_step=step,
        )
        for left, right, step in [(0, 0, 1), (2, 0, 1), (1, 2, 2), (0, 1, 2)]
    ]
    assert_as_on_micro(framers + stackers, written)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "options", "cause"),
    [
        ("Rfft", [("int16", (14,))], [("int16", (16,))], {"T": 7, "fft_length": 14}, "product of 2s, 3s and 5s"),
        ("Rfft", [("int16", (9,))], [("int16", (10,))], {"T": 7, "fft_length": 8}, "longer than"),
        ("Rfft", [("int16", (8,))], [("int16", (10,))], {"T": 0, "fft_length": 8}, "must be float32"),
        ("Rfft", [("int16", (8,))], [("int16", (10,))], {"fft_length": 8}, "must be T and fft_length"),
        ("Energy", [("int16", (1, 8))], [("uint32", (4,))], {"start_index": 0, "end_index": 4}, "must have rank 1"),
        ("Delay", [("float32", (8,))], [("float32", (8,))], {"delay_length": 1}, "int16"),
    ],
)
def test_what_micro_cannot_run_does_not_fit(op, inputs, outputs, options, cause):
    content = lone(op, inputs, outputs, **options)
    verdict = arenalab.verdict(content, "1M", runtime="micro")
    assert verdict.outcome == "does not run"
    assert cause in verdict.reason
    with pytest.raises(KernelError):
        run_ours(content, runs_for(content))


def test_the_runner_takes_them_too():
    runner = arenalab.KernelRunner(
        "SignalRfft",
        [np.float32([1, 2, 3, 4])],
        shape=(6,),
        custom_options=bytes(flexbuffers.Dumps({"T": 0, "fft_length": 4})),
    )
    np.testing.assert_allclose(runner.run()[0], [10, 0, -2, 2, -2, 0], atol=1e-6)
    assert runner.tail_bytes > 48 + 328
