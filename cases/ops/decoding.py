"""The step from one token to the next in a language model's server, whose cache is kept in blocks."""

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.errors import require
from cases.ops.gather import in_range
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Tensor

_BLOCK_SIZES = (1, 4, 7, 128)
_TOKENS = (0, 2**40)
NO_TOKEN = -1


def _draw_tables(d: Draw, requests: int) -> Tensor:
    return d.plain((requests, d.size(min(40, d.most // max(requests, 1)), 1)), within=(0, 2**33))


def _require_tables(block_tables: Tensor, requests: int, block_size: int) -> None:
    fits = block_tables.ndim == 2 and block_tables.shape[0] >= requests
    require(fits, "block_tables must have a row for each request")
    require(block_size > 0, "block_size must be positive")


def _draw_step(d: Draw) -> Call:
    (requests,), size = d.shape(1, 1), d.choice(_BLOCK_SIZES)
    tables = _draw_tables(d, requests)
    lengths = d.plain((requests,), within=(0, tables.shape[1] * size - 1))
    return d.call(d.plain((requests, 1), within=_TOKENS), lengths, tables, block_size=size)


def _step_outputs(
    sampled: Tensor, seq_lens: Tensor, block_tables: Tensor, *, block_size: int
) -> list[Output]:
    fits = seq_lens.ndim == 1 and sampled.shape == (seq_lens.size, 1)
    require(fits, "sampled and seq_lens must have one number for each request")
    _require_tables(block_tables, seq_lens.size, block_size)
    return [Output(same_dtype(sampled, seq_lens, block_tables), seq_lens.shape)] * 4


@operator("indexing", dtypes=("int64",), outputs=_step_outputs, draw=_draw_step)
def advance_step(sampled: Approx, seq_lens: Approx, block_tables: Approx, *, block_size: int) -> list[Approx]:
    """Each request's next token, its position, the new length, and its slot in the cache"""
    block, rest = np.divmod(seq_lens.value, block_size)
    # As ops-nn has it, the row moves the block's number and not the place where that is read.
    numbers = block_tables.value.reshape(-1)[in_range(seq_lens.like(block), block_tables.size)]
    slots = (numbers + np.arange(seq_lens.size) * block_tables.shape[1]) * block_size + rest
    return [sampled.reshape([-1]), seq_lens, seq_lens + 1, seq_lens.like(slots)]


def _draw_speculative(d: Draw) -> Call:
    (requests, count), size = d.shape(2, 2), d.choice(_BLOCK_SIZES)
    count, tables = max(count, 1), _draw_tables(d, requests)
    room = tables.shape[1] * size - 2
    accepted = d.plain((requests,), within=(min(room, 0), min(room, 3)))
    positions = d.plain((requests * count,), within=(0, max(room - 3, 0)))
    sampled = d.plain((requests, count), within=(NO_TOKEN, d.choice((count, _TOKENS[1]))))
    guessed = d.plain((requests, count - 1), within=_TOKENS)
    return d.call(sampled, positions, tables, guessed, accepted, block_size=size)


def _speculative_outputs(
    sampled: Tensor,
    positions: Tensor,
    block_tables: Tensor,
    guessed: Tensor,
    accepted: Tensor,
    *,
    block_size: int,
) -> list[Output]:
    requests, count = sampled.shape
    require(guessed.shape == (requests, count - 1), "guessed must have one column fewer than sampled")
    require(positions.shape == (sampled.size,), "positions must have one number for each sampled token")
    require(accepted.shape == (requests,), "accepted must have one number for each request")
    _require_tables(block_tables, requests, block_size)
    return [Output(same_dtype(sampled, positions, block_tables, guessed, accepted), positions.shape)] * 4


@operator("indexing", dtypes=("int64",), outputs=_speculative_outputs, draw=_draw_speculative)
def advance_speculative_step(
    sampled: Approx,
    positions: Approx,
    block_tables: Approx,
    guessed: Approx,
    accepted: Approx,
    *,
    block_size: int,
) -> list[Approx]:
    """As advance_step, for the last token before a row's first -1 and the guessed tokens after it"""
    rows = np.arange(sampled.shape[0])[:, None]
    last = np.argmax(np.asarray(sampled.value) == NO_TOKEN, 1, keepdims=True) - 1
    tokens = np.concatenate([np.asarray(sampled.value)[rows, last], guessed.value], 1)
    moved = np.asarray(positions.value).reshape(sampled.shape) + np.asarray(accepted.value)[:, None] + 1
    block, rest = np.divmod(moved, block_size)
    numbers = np.asarray(block_tables.value)[rows, in_range(sampled.like(block), block_tables.shape[1])]
    return [
        sampled.like(np.reshape(one, -1)) for one in (tokens, moved, moved + 1, numbers * block_size + rest)
    ]
