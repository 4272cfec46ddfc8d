"""Runs of bits in a bitmap, such as the shadow that has a bit for each defined byte."""

from npu.engine.jit import i64, inlined, linked, trailing_zeros


@inlined
def low_bits(count: int) -> int:
    return -1 if count >= 64 else (1 << count) - 1


@inlined
def _bits_within(word: int, start: int, end: int) -> int:
    """The bits of a word that lie in [start, end)."""
    bits = -1
    if word == start >> 6:
        bits <<= start & 63
    if word == end >> 6:
        bits &= ~(-1 << (end & 63))
    return bits


@linked
def mark(shadow: int, start: int, end: int) -> int:
    """Set bits. The result is not 0 if any of them was set already."""
    words = i64(shadow)
    first, last = start >> 6, (end - 1) >> 6
    head, tail = _bits_within(first, start, end), _bits_within(last, start, end)
    seen: int = words[first] & head | words[last] & tail
    words[first] |= head
    words[last] |= tail
    for word in range(first + 1, last):
        seen |= words[word]
        words[word] = -1
    return seen


@linked
def all_set(shadow: int, start: int, end: int) -> int:
    words = i64(shadow)
    first, last = start >> 6, (end - 1) >> 6
    missing = ~words[first] & _bits_within(first, start, end) | ~words[last] & _bits_within(last, start, end)
    for word in range(first + 1, last):
        missing |= ~words[word]
    return int(missing == 0)


@linked
def unmark(shadow: int, start: int, end: int) -> None:
    for word in range(start >> 6, (end + 63) >> 6):
        i64(shadow)[word] &= ~_bits_within(word, start, end)


@linked
def run_end(shadow: int, start: int, end: int, bit: int) -> int:
    """Where the run of ones, or of zeros, from `start` ends; `end` at the latest."""
    while start < end:
        others = (i64(shadow)[start >> 6] ^ -bit) >> (start & 63)
        if others:
            return min(end, start + int(trailing_zeros(others)))
        start = (start | 63) + 1
    return end
