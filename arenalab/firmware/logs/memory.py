"""There was no room for the arena or the model: errors of linkers and uploaders, and of code that uses the heap."""

import re
from dataclasses import replace

from arenalab.common.wording import size
from arenalab.firmware.arena import has_psram_heap
from arenalab.firmware.logs.reader import NUMBER, Diagnosis, Errors, Log

_QUOTE = "[`'\"‘’]?"
_REGION = rf"region {_QUOTE}(\w{{1,60}}){_QUOTE}:?"
_HEX = "([0-9a-f]{1,16})"
_PSRAM = "take it from PSRAM, with `arenalab firmware --section psram` or heap_caps_malloc(size, MALLOC_CAP_SPIRAM)"


def overflowed(log: Log, region: str) -> Diagnosis:
    """GNU's linker and LLVM's. The amount may be some lines further on."""
    amount = re.search(rf"\b{region}{_QUOTE}:? overflowed by {NUMBER}", log.text)
    excess, where = int(amount[1]) if amount else 0, f"the region {region}"
    if re.match("iram|itcm", region, re.I):
        cause = f"{_over(where, excess)} That holds code, and neither the arena nor the model."
        return Diagnosis(cause, "Move functions out of it, or build for size.", is_confirmed=False)
    if re.search("flash|rom|text", region, re.I):
        return flash(log, excess, where)
    return ram(log, excess, where, is_esp=region.startswith("dram0"))


def passed_the_end(log: Log, addresses: str) -> Diagnosis:
    """Mbed's linker scripts, which the Nano 33 BLE has. A Cortex-M's RAM starts at 0x20000000, or just below."""
    reached, end = (int(address, 16) for address in addresses.split(" to "))
    return (ram if end >= 0x1000_0000 + 2**24 else flash)(log, reached - end)


def no_space(log: Log, section: str) -> Diagnosis:
    """Arm's own linker."""
    amount = re.search(rf"aggregate size 0x{_HEX}", log.text)
    is_in_flash = re.search("const|rodata|text", section)
    return (flash if is_in_flash else ram)(log, int(amount[1], 16) if amount else 0)


def ram(log: Log, excess: int = 0, where: str = "RAM", is_esp: bool = False) -> Diagnosis:
    cause = f"{_over(where, excess)} A static arena is usually its largest part."
    if re.search(rf"section {_QUOTE}(\.dram0)?\.data{_QUOTE} will not fit", log.text):
        cause += f" So is the model's array of {size(log.plan.flash_bytes)}, unless it is declared const."
    needed, yours, chip = log.plan.smallest_arena_bytes, log.given.arena_size, log.plan.target.chip
    room = max(yours - excess, 0) if yours and excess else None
    if room is not None and room >= needed:
        return log.use(cause, f"That frees {size(room + excess - needed)}, which is enough.")
    if room is not None or (chip and needed > chip.block_bytes):
        lack = "no room for it" if room is None else f"room for only {size(room)}"
        return log.use(cause, f"But there is {lack}, so {_ways_out(log, is_esp)}")
    links = f"It will then link if your arena now has at least {size(needed + excess)}. If not,"
    enough = links if excess else "If that fails too,"
    return log.use(cause, f"{enough} {_ways_out(log, is_esp)}")


def flash(log: Log, excess: int = 0, where: str = "flash") -> Diagnosis:
    cause = f"{_over(where, excess)} The model takes {size(log.plan.flash_bytes)} of that, whatever the arena's size."
    code = (
        "Register only the model's operators and types, as `arenalab firmware` does, and build with "
        "TF_LITE_STRIP_ERROR_STRINGS. Each can save about 30 KB of code."
    )
    weights = "Quantize the weights to int8, or narrow the layers that `arenalab costs` shows to be the largest."
    partition = " On an ESP32, choose a larger app partition." * has_psram_heap(log.plan.target)
    return Diagnosis(cause, f"{code} {weights}{partition}")


def no_heap(log: Log, amount: str | int = "") -> Diagnosis:
    asked = int(str(amount).replace(",", "") or 0)
    cause = f"The heap has no free block {f'of {size(asked)} ' if asked else ''}for the arena, so Micro never started."
    return log.use(cause, f"Allocate it before anything else. If that fails too, {_ways_out(log)}")


def edge_impulses_heap(log: Log, amount: str | int = "") -> Diagnosis:
    static = (
        "Edge Impulse sets the size itself, for its own copy of Micro. Define EI_CLASSIFIER_ALLOCATION_STATIC, so that "
        "the arena is set aside before the heap is cut up, or train a smaller model. With Micro itself:"
    )
    found = no_heap(log, amount)
    return replace(found, cure=f"{static}\n{found.cure}")


def edge_impulses_overflow(log: Log) -> Diagnosis:
    cause = "Edge Impulse's compiled model has too small an arena for its kernels, and no more slots for heap buffers."
    found = log.use(cause)
    more = "Raise EI_MAX_OVERFLOW_BUFFER_COUNT in ei_classifier_porting.h, or kTensorArenaSize in the compiled model."
    return replace(found, cure=f"{more} With Micro itself:\n{found.cure}")


def _over(where: str, excess: int) -> str:
    return f"The program is {f'{size(excess)} ' if excess else ''}too large for {where}."


def _ways_out(log: Log, is_esp: bool = False) -> str:
    has_psram = has_psram_heap(log.plan.target) or (is_esp and not log.plan.target.chip)
    elsewhere = _PSRAM if has_psram else "put it in another bank of RAM, with `arenalab firmware --section`"
    return f"shrink it with `arenalab optimize --budget`, or {elsewhere}."


ERRORS: Errors = {
    rf"(?:will not fit in |(?=region \S+ overflowed)){_REGION}": overflowed,
    r"DRAM segment data does not fit": lambda log: overflowed(log, "dram0_0_seg"),
    r"location counter backwards \(from ((?:0x)?[0-9a-f]{1,16} to (?:0x)?[0-9a-f]{1,16})": passed_the_end,
    r"No space in execution regions with \.ANY selector matching \S*?\((\S*)\)": no_space,
    r"data section exceeds available space|Not enough memory; see": ram,
    r"text section exceeds available space|Sketch too big": flash,
    rf"program size \({NUMBER} bytes\) is greater than maximum allowed \({NUMBER}": lambda log, a, b: flash(log, a - b),
    r"app partitions? (?:is|are) too small for binary": flash,
    r"Failed to allocate TFLite arena(?: \(([\d,]{1,20}) bytes)?": edge_impulses_heap,
    r"Failed to run (?:classifier|impulse) \(-6\)": edge_impulses_heap,
    r"does not fit in tensor arena and reached EI_MAX": edge_impulses_overflow,
    rf"Couldn't allocate memory of {NUMBER}": no_heap,
    r"Could not allocate the streaming model's tensor arena|no room for the arena in PSRAM": no_heap,
}
