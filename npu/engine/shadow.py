"""Which bytes of a buffer are written: one bit for each."""

from npu.engine.jit import i64, inlined, linked


@inlined
def _bits_within(word: int, start: int, end: int) -> int:
    """The bits of a word that stand for bytes in [start, end)."""
    bits = -1
    if word == start >> 6:
        bits <<= start & 63
    if word == end >> 6:
        bits &= ~(-1 << (end & 63))
    return bits


@linked
def mark(shadow: int, start: int, end: int) -> int:
    """Mark bytes as written. The result is not 0 if any of them was already."""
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
def all_written(shadow: int, start: int, end: int) -> int:
    words = i64(shadow)
    first, last = start >> 6, (end - 1) >> 6
    missing = ~words[first] & _bits_within(first, start, end) | ~words[last] & _bits_within(last, start, end)
    for word in range(first + 1, last):
        missing |= ~words[word]
    return int(missing == 0)


@inlined
def run_end(shadow: int, start: int, end: int, written: int) -> int:
    """Where the run of written, or unwritten, bytes from `start` ends."""
    while start < end and i64(shadow)[start >> 6] >> (start & 63) & 1 == written:
        start += 1
    return start
