"""Images, WAVs and .npy files as inputs, and the top outputs."""

import io
import struct
import wave
import zipfile
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from PIL import Image

import arenalab
from arenalab.analysis.record import images
from arenalab.analysis.record.input_file import InputFile
from arenalab.analysis.record.inputs import InputWarning, input_notes
from arenalab.analysis.record.outputs import top_outputs
from arenalab.common.errors import UsageError
from arenalab.trace.events import InvokeStarted

pytestmark = pytest.mark.filterwarnings("ignore::arenalab.analysis.record.inputs.InputWarning")

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
RAW = {"mean": 0, "std": 1}


def taking(shape, type="float32", **options):
    g = arenalab.Graph()
    g.output(g.reshape(g.input("x", shape, type, **options), [-1], name="y"))
    return g


def fed(model, given, **options):
    [(_, started)] = arenalab.record(model, given, **options).events(InvokeStarted)
    return next(iter(started.values.values())).array


def note(model, given):
    [only] = input_notes(arenalab.record(model, given), given)
    return only


def saved(image, form="PNG", **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def tone(rate, seconds=0.5, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def pcm(frames, rate=16000, width=2):
    words = np.round(np.reshape(frames, (len(frames), -1)) * 2 ** (8 * width - 1)).astype("<i4") + 128 * (width == 1)
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((words.shape[1], width, rate, 0, "NONE", ""))
        writer.writeframes(words.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
    return file.getvalue()


def riff(encoding, data, extension=b""):
    form = struct.pack("<HHIIHH", encoding, 1, 16000, 64000, 4, 32) + extension
    chunks = [(b"LIST", b"odd"), (b"fmt ", form), (b"data", data)]
    return b"RIFF\0\0\0\0WAVE" + b"".join(n + struct.pack("<I", len(c)) + c + b"\0" * (len(c) % 2) for n, c in chunks)


def with_metadata(graph, input=None, output=None):
    """Tables are dictionaries by field number, and a (type, value) pair is a scalar."""
    b = flatbuffers.Builder()

    def built(value):
        if isinstance(value, tuple):
            return value
        if isinstance(value, str | np.ndarray):
            return "UOffsetTRelative", b.CreateString(value) if isinstance(value, str) else b.CreateNumpyVector(value)
        if isinstance(value, list):
            items = [built(item)[1] for item in value]
            b.StartVector(4, len(items), 4)
            for item in reversed(items):
                b.PrependUOffsetTRelative(item)
            return "UOffsetTRelative", b.EndVector()
        parts = {field: built(part) for field, part in value.items()}
        b.StartObject(8)
        for field, (type, part) in parts.items():
            getattr(b, f"Prepend{type}Slot")(field, part, 0)
        return "UOffsetTRelative", b.EndObject()

    b.Finish(built({3: [{2: [input or {}], 3: [output or {}]}]})[1], b"M001")
    return replace(arenalab.load(graph.to_bytes()), metadata={"TFLITE_METADATA": bytes(b.Output())})


def test_every_way_in(tmp_path):
    (path := tmp_path / "photo.png").write_bytes(saved(PIXELS))
    g = taking((1, 6, 8, 3))
    for given in (path, str(path), path.read_bytes(), {"x": path}, (path,), [path], InputFile(path)):
        assert np.allclose(fed(g, given)[0], PIXELS / 255)
    assert arenalab.check(g, inputs=path).trace.has_run and arenalab.plan(g, inputs=path).trace.has_run
    assert arenalab.step(g, str(path)).trace.has_run
    with pytest.warns(InputWarning, match="photo.png: .* the range 0 to 1 is assumed") as caught:
        arenalab.record(g, path)
    assert caught[0].filename == __file__


def test_text_for_a_string_input_is_no_path():
    assert fed(taking((), "string"), "photo.png").item() == b"photo.png"


@pytest.mark.parametrize("size", [(3, 5), (13, 11)])
def test_resizing_is_pillows_bilinear(size):
    wanted = np.asarray(Image.fromarray(PIXELS).resize(size[::-1], Image.Resampling.BILINEAR))
    assert np.allclose(fed(taking((1, *size, 3)), InputFile(saved(PIXELS), **RAW))[0], wanted, atol=1)


def test_images_as_people_save_them():
    def read(content):
        return fed(taking((1, 6, 8, 3)), InputFile(content, **RAW))[0]

    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    assert np.allclose(read(saved(np.rot90(PIXELS), exif=exif)), PIXELS)
    palette = Image.fromarray(PIXELS).quantize(64)
    assert np.allclose(read(saved(palette, "GIF")), palette.convert("RGB"))
    assert np.allclose(read(saved(PIXELS[..., 0].astype(np.uint16) * 257)), PIXELS[..., :1])
    assert np.allclose(read(saved(Image.fromarray(PIXELS).convert("CMYK"), "TIFF")), PIXELS)
    alpha = np.resize(np.uint8([0, 255]), (6, 8, 1))
    assert np.allclose(read(saved(np.dstack([PIXELS, alpha]))), np.where(alpha, PIXELS, 255))


def test_layouts_and_options():
    content, grey = saved(PIXELS), np.asarray(Image.fromarray(PIXELS).convert("L"))
    file = InputFile(content, **RAW)
    assert np.allclose(fed(taking((1, 3, 6, 8)), file)[0], PIXELS.transpose(2, 0, 1))
    assert np.allclose(fed(taking((2, 6, 8, 3)), file), [PIXELS, PIXELS])
    assert np.allclose(fed(taking((1, -1, -1, 3)), file), [PIXELS])
    assert fed(taking((1, -1, -1, 3)), file, resize={"x": (1, 2, 4, 3)}).shape == (1, 2, 4, 3)
    for shape in ((1, 6, 8, 1), (1, 1, 6, 8), (1, 6, 8)):
        assert np.allclose(fed(taking(shape), file).squeeze(), grey, atol=0.51)
    assert np.allclose(fed(taking((1, 6, 6, 3)), InputFile(content, fit="crop", bgr=True, **RAW)), PIXELS[:, 1:7, ::-1])


def test_a_quantized_input_tells_its_range():
    for quantization in ({"scale": 1 / 255, "zero_point": -128}, {"scale": 2 / 255, "zero_point": -1}):
        assert np.array_equal(fed(taking((1, 6, 8, 3), "int8", **quantization), saved(PIXELS))[0], PIXELS - 128.0)
    real = (fed(taking((1, 6, 8, 3), "int8", scale=0.01863, zero_point=-14), saved(PIXELS))[0] + 14.0) * 0.01863
    assert np.allclose(real, (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], atol=0.02)


def test_metadata_is_followed_unless_overruled_or_damaged():
    unit = {0: ("Uint8", 1), 1: {0: np.float32([10, 20, 30]), 1: np.float32([2])}}
    model = with_metadata(taking((1, 6, 8, 3)), {4: [unit]})
    assert np.allclose(fed(model, saved(PIXELS))[0], (PIXELS - [10, 20, 30]) / 2)
    assert note(model, saved(PIXELS)).endswith("as the model's metadata says.")
    assert np.allclose(fed(model, InputFile(saved(PIXELS), **RAW))[0], PIXELS)
    damaged = replace(model, metadata={"TFLITE_METADATA": model.metadata["TFLITE_METADATA"][:40]})
    assert "is assumed" in note(damaged, saved(PIXELS))


def test_sound_as_people_save_it():
    g, wanted = taking((1, 4000)), tone(16000)[:4000]
    floats, extension = tone(16000).astype("<f4").tobytes(), struct.pack("<HHIH14x", 22, 32, 4, 3)
    stereo = np.stack([tone(16000) * 1.5, tone(16000) / 2], 1)
    for content in (pcm(stereo), pcm(tone(16000), width=3), riff(3, floats), riff(0xFFFE, floats, extension)):
        assert np.allclose(fed(g, content)[0], wanted, atol=1e-4)
    assert np.allclose(fed(g, pcm(tone(16000), width=1))[0], wanted, atol=0.004)
    for content in (pcm(tone(8000), 8000), pcm(tone(44100) + tone(44100, hertz=12000) / 2, 44100)):
        assert np.allclose(fed(g, content)[0, 100:], wanted[100:], atol=2e-3)  # and 12 kHz does not fold down
    late = fed(g, InputFile(pcm(tone(16000)), start=0.375))[0]
    assert np.allclose(late, np.pad(tone(16000)[6000:], (0, 2000)), atol=1e-4)
    assert np.array_equal(fed(taking((1, 480), "int16"), pcm(wanted))[0], np.round(wanted[:480] * 32768))
    assert fed(taking((-1,)), pcm(wanted)).shape == (4000,)
    assert "16,000 Hz is assumed" in note(g, pcm(wanted))


def test_metadata_gives_the_sample_rate():
    model = with_metadata(taking((800,)), {3: {0: ("Uint8", 4), 1: {0: ("Uint32", 8000)}}})
    assert np.allclose(fed(model, pcm(tone(16000)))[100:], tone(8000)[100:800], atol=2e-3)


def test_arrays():
    values, quantized = np.arange(6.0).reshape(2, 3), taking((1, 2, 3, 1), "int8", scale=0.5, zero_point=-3)
    for array in (values, values.ravel(), values.astype(">f4"), np.asfortranarray(values), [values, values + 1]):
        assert np.array_equal(fed(taking((1, 2, 3, 1)), npy(array)), values.reshape(1, 2, 3, 1))
    assert np.array_equal(fed(quantized, npy(values)).squeeze(), values * 2 - 3)
    assert np.array_equal(fed(quantized, npy(values.astype(int))).squeeze(), values)
    assert "clips 5 values" in note(quantized, npy(values * 100))
    assert "first of its 4 samples" in note(quantized, npy([values] * 4))


def test_without_pillow_pixels_come_as_an_array(monkeypatch):
    g = taking((1, 3, 4, 3))
    wanted = fed(g, saved(PIXELS))
    monkeypatch.setattr(images, "find_spec", lambda name: None)
    assert np.allclose(fed(g, npy(PIXELS)), wanted)
    with pytest.raises(UsageError, match="no Pillow"):
        fed(g, saved(PIXELS))


@pytest.mark.parametrize(
    ("graph", "given", "cause"),
    [
        (taking((1, 49, 10, 1)), pcm(tone(16000)), "features such as a spectrogram"),
        (taking((1, 1960)), pcm(tone(16000)), "features such as a spectrogram"),
        (taking((1, 6435), "int8", scale=0.1, zero_point=-128), pcm(tone(16000)), "features such as a spectrogram"),
        (taking((4000,)), pcm(tone(16000))[:30], "cut short"),
        (taking((4000,)), riff(2, bytes(8)), "compressed"),
        (taking((4000,)), InputFile(pcm(tone(16000)), start=3), "lasts 0.5 s"),
        (taking((1, 7)), saved(PIXELS), "1×7, is not that of one"),
        (taking((1, 6, 8, 3)), saved(PIXELS)[:90], "image cannot be read"),
        (taking((1, 6, 8, 3)), InputFile(saved(PIXELS), std=(1, 2)), "Give 1 or 3 of each"),
        (taking((1, 2, 3)), b"ID3 a song", "not an image, a WAV or an .npy"),
        (taking((1, 2, 3)), "absent.png", "Cannot open absent.png"),
        (taking((1, 2, 3)), npy(np.zeros((3, 2))), "holds 3×2 values, and the input takes 1×2×3"),
        (taking((1, 2, 3)), npy(np.array([{}])), "Python objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(graph, given, cause):
    with pytest.raises(UsageError, match=cause):
        arenalab.record(graph, given)


def test_top_outputs_have_the_labels_of_an_appended_zip():
    g, scores = taking((1, 3), "int8", scale=0.5, zero_point=1), np.int8([[3, 9, -1]])
    with zipfile.ZipFile(file := io.BytesIO(g.to_bytes()), "a") as archive:
        archive.writestr("en.txt", "\ufeffcat\r\ndog\x1b\r\neel\r\n")
        archive.writestr("fr.txt", "chat\nchien\nanguille")
    [top] = top_outputs(arenalab.record(file.getvalue(), scores), 2)
    assert top.scores == ((1, "dog\x1b", 4.0), (0, "cat", 1.0)) and "4  [1] dog\\x1b\n" in str(top)
    french = replace(with_metadata(g, output={6: [{0: "fr.txt", 2: ("Int8", 2)}]}), content=file.getvalue())
    assert top_outputs(arenalab.record(french, scores))[0].scores[0].label == "chien"
    assert top_outputs(arenalab.record(g, scores))[0].scores[0] == (1, "", 4.0)
    assert top_outputs(arenalab.record(g, invocations=0)) == []


def test_a_comparison_scales_images_to_the_twins_range_and_takes_every_sample():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 6, 8, 3)), 2))
    twin = arenalab.quantize(g, [np.float32([PIXELS])])
    errors = arenalab.compare_quantized(g, twin, [saved(PIXELS), npy(np.float32([PIXELS] * 3))])
    assert errors.samples == 4 and errors.layers[0].steps_used > 250 and "is assumed" in str(errors)
