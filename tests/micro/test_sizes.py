import pytest

from arenalab.common.errors import UsageError
from arenalab.common.sizes import parse_size

SPELLINGS = "98304|98,304|98_304|98304 B|98304 bytes|96k|96K|96 KiB|96kB| 96 * 1024 |0x18000|2*48k|0x60k|0.09375 MiB"


@pytest.mark.parametrize("text", SPELLINGS.split("|"))
def test_every_spelling_of_one_size(text):
    assert parse_size(text) == 98304


def test_b_is_a_digit_in_hexadecimal():
    assert parse_size("0x1b") == 27


@pytest.mark.parametrize("text", ["", "k", "-1", "0", "1.5", "96,3", "96*", "2**10", "96 kg", "1e3", "9" * 5000])
def test_what_is_not_a_size(text):
    with pytest.raises(UsageError, match="96k"):
        parse_size(text)
