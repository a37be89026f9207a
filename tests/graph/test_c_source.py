"""Models in C source, read and written."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import arenalab
import flawed
from arenalab.common.errors import ModelError, UsageError
from arenalab.graph.c_writer import c_array
from arenalab.graph.flatbuffer.writer import write

OLD = write(replace(flawed.chain(shape=(1, 256)).build(), metadata={"every byte": bytes(range(256))}))
NEW = arenalab.optimize(OLD).content


def listed(content, form="0x{:02x}"):
    return ",\n".join("  " + ", ".join(map(form.format, content[at : at + 12])) for at in range(0, len(content), 12))


def xxd(content):
    return f"unsigned char model[] = {{\n{listed(content)}\n}};\nunsigned int model_len = {len(content)};\n"


def literal(content, spell):
    lines = ("".join(map(spell, content[at : at + 20])) for at in range(0, len(content), 20))
    return '#include "model.h"\nconst char model[] =\n' + "\n".join(f'  "{line}"' for line in lines) + ";\n"


def escaped(byte):
    named = {10: "\\n", 9: "\\t", 34: '\\"', 92: "\\\\", 63: "\\?"}
    return named.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")


C_FORMS = {
    "xxd": lambda c: xxd(c).encode(),
    "piped": lambda c: listed(c).encode(),
    "crlf": lambda c: xxd(c).replace("\n", "\r\n").encode(),
    "byte-order mark": lambda c: xxd(c).encode("utf-8-sig"),
    "piped with a byte-order mark": lambda c: listed(c).encode("utf-8-sig"),
    "utf-16": lambda c: xxd(c).replace("\n", "\r\n").encode("utf-16"),
    "comments": lambda c: ("/* © {1, 2} */ // {\n" + xxd(c).replace(",\n", ", // 0x12, }\n /* 7, */")).encode(),
    "aligned": lambda c: (
        f"namespace m {{\nconst int shape[] = {{1, 96}};\nalignas(16) const uint8_t model[{len(c)}] "
        f'__attribute__((aligned(16), section(".flash"))) = {{{listed(c, "0X{:X}U")},\n}};\n}}'
    ).encode(),
    "macro": lambda c: ("#define MODEL " + xxd(c).partition("=")[2].replace("\n", " \\\r\n")).encode(),
    "decimal": lambda c: f"char m[] = {{{listed(c, '{}')}}};".encode(),
    "octal": lambda c: f"char m[] = {{{listed(c, '0{:o}')}}};".encode(),
    "signed": lambda c: f"int8_t m[] = {{{listed(np.frombuffer(c, np.int8).tolist(), '{}')}}};".encode(),
    "cast": lambda c: f"byte[] m = {{{listed(c, '(byte) 0x{:x}')}}};".encode(),
    "latin-1": lambda c: f"// © Müller\n{xxd(c)}// Grüße".encode("latin-1"),
    "big-endian utf-16": lambda c: f"// 上丢\n{xxd(c)}".encode("utf-16-be"),
    "one line": lambda c: f"char m[]={{{','.join(map(hex, c))}}};int m_len={len(c)};".encode(),
    "hex string": lambda c: literal(c, "\\x{:02x}".format).encode(),
    "octal string": lambda c: literal(c, escaped).encode(),
}


@pytest.mark.parametrize("form", C_FORMS)
def test_a_c_array(assert_accepted, small, form):
    content = write(replace(small, metadata={"every byte": bytes(range(256)) + b'// /* " {'}))
    assert assert_accepted(C_FORMS[form](content), "model.cc")[0].content == content


def test_a_damaged_c_array(assert_refused, small):
    source = xxd(small.content)
    assert_refused(source[: len(source) // 2].encode(), "C array is cut short")
    assert_refused(source[: len(source) // 2].rpartition(",")[0].encode() + b"};", "cut short")
    assert_refused(literal(small.content, escaped)[:900].encode(), "cut short")
    assert_refused(source.replace(",\n", ", 0x100,\n", 1).encode(), "element 12 of its C array is '0x100'")
    assert_refused(source.replace(",\n", ", ...,\n", 1).encode(), "which is not a byte")
    assert_refused((source * 2).encode(), "holds 2 models")


def optimized(tmp_path, source, name="model.cc"):
    path = tmp_path / name
    path.write_bytes(source)
    return arenalab.optimize(path, path, overwrite=True), path.read_bytes()


@pytest.mark.parametrize("form", sorted(C_FORMS.keys() - {"comments", "octal string"}))
def test_the_new_file_is_what_the_same_tool_would_have_written(tmp_path, form):
    assert len(NEW) > len(OLD)
    assert optimized(tmp_path, C_FORMS[form](OLD))[1] == C_FORMS[form](NEW)


@pytest.mark.parametrize("form", C_FORMS)
def test_bytes_that_the_old_array_lacked_are_spelled_too(tmp_path, form):
    content = flawed.chain(shape=(1, 256)).to_bytes()
    result, written = optimized(tmp_path, C_FORMS[form](content))
    assert set(result.content) - set(content) and arenalab.load(written).content == result.content


def test_with_nothing_to_save_not_a_byte_changes(tmp_path):
    assert optimized(tmp_path, C_FORMS["comments"](NEW))[1] == C_FORMS["comments"](NEW)


@pytest.mark.parametrize(
    ("template", "note"),
    [
        ("const int g_model_len = {n}U;\nchar g_model_data[] = {{{bytes}}};", None),
        ("#define N ({n})\nextern char m[N];\nchar m[N] = {{{bytes}}};", None),
        (
            "extern char m[{n}];\nchar m[ {n}u ] PROGMEM = {{{bytes}}};\nint f() {{ if (m[1]) m[2]++; else m[3]++; }}",
            None,
        ),
        ("constexpr size_t kModelSize{{{n:#x}}};\nconst char model[] = {{{bytes}}};", None),
        ("#define MODEL_BYTES {n} // was {old}\nconst char net[] = {{{bytes}}};", None),
        ("constexpr std::array<uint8_t, {n}> m{{{{{bytes}}}}};", None),
        ("char m[99999] = {{{bytes}}};\nint length = {n}, m_size = 96;", None),
        ("char m[] = {{{bytes}}};\nint m_len = sizeof(m);", None),
        ("char m[] = {{{bytes}}};\nint m_len = {n}, kArenaSize = {old};", "kArenaSize is left at"),
        ("char m[] = {{{bytes}}};\nchar wav[{old}];\nint m_len = {n}, wav_len = {old};", "wav_len is left at"),
        ("char m[ELSEWHERE] = {{{bytes}}};", "declared with the size ELSEWHERE"),
        ('#include "m.h"\nchar m[] = {{{bytes}}};', f"If another does, change it from {len(OLD)} to {len(NEW)}"),
    ],
)
def test_the_length_changes_and_no_other_number(tmp_path, template, note):
    old, new = (template.format(n=len(c), old=len(OLD), bytes=listed(c).strip()).encode() for c in (OLD, NEW))
    result, written = optimized(tmp_path, old)
    assert written == new
    about_the_source = [text for text in result.notes if text not in arenalab.optimize(OLD).notes]
    assert [note in text for text in about_the_source] == [True] * bool(note)


def test_a_strings_dimension_counts_its_last_zero(tmp_path):
    old, new = (literal(c, "\\x{:02x}".format).replace("[]", f"[{len(c) + 1}]").encode() for c in (OLD, NEW))
    assert optimized(tmp_path, old)[1] == new


def test_one_of_several_arrays(tmp_path):
    path = tmp_path / "models.cc"
    path.write_text(xxd(OLD).replace("model", "wake") + xxd(OLD).replace("model", "wake_word"))
    with pytest.raises(ModelError, match=r"2 models: wake and wake_word\. Choose one, as in models\.cc:wake\."):
        arenalab.load(path)
    arenalab.optimize(f"{path}:wake", path, overwrite=True)
    assert path.read_text() == xxd(NEW).replace("model", "wake") + xxd(OLD).replace("model", "wake_word")


@pytest.mark.parametrize(
    ("name", "out", "is_text"),
    [("m.h", "n.CC", True), ("m.txt", "n.txt", True), ("m.h", "n.tflite", False), ("m.h", "n.bin", False)],
)
def test_the_suffix_decides_the_form(tmp_path, name, out, is_text):
    (tmp_path / name).write_text(xxd(OLD))
    path = arenalab.optimize(arenalab.load(tmp_path / name), tmp_path / out).path
    assert path.read_bytes() == (xxd(NEW).encode() if is_text else NEW)


def test_a_flatbuffer_never_replaces_the_source_text(tmp_path):
    (tmp_path / "m.h").write_text(xxd(OLD))
    (tmp_path / "link.tflite").symlink_to("m.h")
    with pytest.raises(UsageError, match="it is C source"):
        arenalab.optimize(tmp_path / "m.h", tmp_path / "link.tflite", overwrite=True)
    assert (tmp_path / "m.h").read_text() == xxd(OLD)


@pytest.mark.parametrize(("compiler", "out"), [("cc", "9 a.h"), ("cc", "9 a.c"), ("c++", "9 a.h"), ("c++", "9 a.cc")])
def test_a_new_array_compiles_to_the_models_bytes_aligned(tmp_path, compiler, out):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not on the PATH")
    assert arenalab.load(arenalab.optimize(OLD, tmp_path / out).path).content == NEW
    declared = "extern const unsigned char m[]; extern const unsigned int m_len;"
    main = f'#include "{out}"' if out.endswith(".h") else declared
    main += "\n#include <stdio.h>\nint main(void) { fwrite(m, 1, m_len, stdout); return (size_t)m % 16; }"
    (tmp_path / "main.c").write_text(re.sub(r"\bm(?=_len|\b)", "_9_a_tflite", main))
    files = ["main.c"] if out.endswith(".h") else ["main.c", out]
    subprocess.run([compiler, "-Wall", "-Wextra", "-Werror", *files, "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout == NEW


def test_a_new_array_is_laid_out_as_xxd_does():
    assert f"g_model[] = {{\n{listed(OLD)}\n}};" in c_array(OLD, "g_model")


INCLUDES = [
    '#include "incbin.h"\nINCBIN(logo, "logo.png");\nINCBIN(model, "net/m.tflite");\n// INCBIN(old, "old.tflite");',
    '#define FILE "net/m.tflite"\r\nINCBIN (unsigned char, Model, FILE);',
    'INCBIN(model, "src/net/m.tflite");',
    'INCBIN(model, "net\\\\m.tflite");',
    'alignas(16) const unsigned char m[] = {\n#embed "net/m.tflite"\n};',
    "const unsigned char m[] = {\n#  embed <net/m.tflite> if_empty(0)\n};",
    '.section .rodata\nmodel:\n  .incbin "net/m.tflite"\n',
    'asm(".balign 16\\n" "model: .incbin \\"net/m.tflite\\"\\n");',
]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "src" / "net").mkdir(parents=True)
    (tmp_path / "src" / "logo.png").write_bytes(b"\x89PNG" + bytes(9))
    (tmp_path / "src" / "net" / "m.tflite").write_bytes(OLD)
    return tmp_path / "src" / "main.cc", tmp_path / "src" / "net" / "m.tflite"


@pytest.mark.parametrize("source", INCLUDES)
def test_an_included_file_is_followed(project, source):
    project[0].write_text(source)
    assert arenalab.load(project[0]).content == OLD


def test_an_included_file_that_is_absent_or_in_doubt(project, tmp_path):
    main, model = project
    main.write_text(INCLUDES[0])
    with pytest.raises(ModelError, match="which bytes cannot lead to"):
        arenalab.load(main.read_bytes())
    (tmp_path / "net").mkdir()
    (tmp_path / "net" / "m.tflite").write_bytes(NEW)
    with pytest.raises(ModelError, match="the one that your build uses"):
        arenalab.load(main)
    main.write_text(INCLUDES[4])
    assert arenalab.load(main).content == OLD
    model.unlink()
    main.write_text(INCLUDES[2])
    with pytest.raises(ModelError, match=r"includes src/net/m\.tflite, which is not beside it"):
        arenalab.load(main)


def test_both_files_are_the_input_and_only_the_model_can_be_overwritten(project):
    main, model = project
    main.write_text(INCLUDES[0])
    with pytest.raises(UsageError, match="is the input"):
        arenalab.to_svg(main, model)
    with pytest.raises(UsageError, match=r"only includes the model\. Write to .*m\.tflite"):
        arenalab.optimize(main, main, overwrite=True)
    arenalab.optimize(main, model, overwrite=True)
    assert (main.read_text(), model.read_bytes()) == (INCLUDES[0], NEW)
