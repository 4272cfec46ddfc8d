"""From one token to the next in a language model's server. Positions are divided as int32."""

from npu import int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.elementwise import Value, constant, map_elements
from opsnn.indexing import offsets
from opsnn.ops.division import floor_divide
from opsnn.ops.gathers import gather, take
from opsnn.ops.selection import cast
from opsnn.rearrange import contiguous, joined
from opsnn.registry import find, operator
from opsnn.tensor import Tensor

NO_TOKEN = -1


def _check(requests: int, block_size: int, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        require_dtype(tensor, name, [int64])
    tables = tensors["block_tables"]
    require(
        tables.ndim == 2 and tables.shape[0] >= requests,
        f"block_tables must have {requests} rows, not {tables}",
    )
    require(block_size > 0, "block_size must be positive")


def _plus(x: Value, y: Value | None = None, *, number: int) -> Value:
    return x + number if y is None else x + y + number


def _block(position: Value, *, size: int) -> Value:
    return floor_divide(position, constant(size, int32))


def _slot(number: Value, position: Value, block: Value, shift: Value | None = None, *, size: int) -> Value:
    return ((number if shift is None else number + shift) - block) * size + position


def _blocks(ctx: Context, positions: Tensor, size: int) -> Tensor:
    return map_elements(ctx, _block, [cast(ctx, positions, dtype="int32")], int32, size=size)


def _is_no_token(token: Value) -> Value:
    return token == NO_TOKEN


def _before(place: Value, *, count: int) -> Value:
    """The place before the first is the last."""
    return place - 1 + ((place - 1) >> 31 & count)


@operator()
def advance_step(
    ctx: Context, sampled: Tensor, seq_lens: Tensor, block_tables: Tensor, *, block_size: int
) -> list[Tensor]:
    requests = seq_lens.size
    require(
        seq_lens.ndim == 1 and sampled.shape == (requests, 1),
        f"sampled must be a column as long as {seq_lens}",
    )
    _check(requests, block_size, sampled=sampled, seq_lens=seq_lens, block_tables=block_tables)
    blocks = _blocks(ctx, seq_lens, block_size)
    inputs = [
        take(ctx, block_tables, blocks),
        seq_lens,
        blocks,
        offsets(ctx, [requests], [block_tables.shape[1]]),
    ]
    slots = map_elements(ctx, _slot, inputs, int64, size=block_size)
    return [sampled.reshape(requests), seq_lens, map_elements(ctx, _plus, [seq_lens], int64, number=1), slots]


@operator()
def advance_speculative_step(
    ctx: Context,
    sampled: Tensor,
    positions: Tensor,
    block_tables: Tensor,
    guessed: Tensor,
    accepted: Tensor,
    *,
    block_size: int,
) -> list[Tensor]:
    require(sampled.ndim == 2, f"sampled must be a matrix, not {sampled}")
    requests, count = sampled.shape
    shapes = guessed.shape, positions.shape, accepted.shape
    wanted = (requests, count - 1), (sampled.size,), (requests,)
    require(shapes == wanted, f"guessed, positions and accepted must have the shapes {wanted}")
    tensors = {"sampled": sampled, "positions": positions, "guessed": guessed, "accepted": accepted}
    _check(requests, block_size, block_tables=block_tables, **tensors)
    if not requests:
        return [ctx.empty(int64, (0,)) for _ in range(4)]
    is_missing = map_elements(ctx, _is_no_token, [sampled], int32)
    (first_missing,) = find("argmax")(ctx, [is_missing], {"dim": 1, "keepdim": True})
    last = map_elements(ctx, _before, [cast(ctx, first_missing, dtype="int32")], int32, count=count)
    tokens = joined(ctx, [gather(ctx, sampled, last, dim=1), guessed], 1)
    steps = [positions.reshape(requests, count), accepted.reshape(requests, 1)]
    moved = map_elements(ctx, _plus, steps, int64, number=1)
    blocks = _blocks(ctx, moved, block_size)
    inputs = [gather(ctx, block_tables, blocks, dim=1), moved, blocks]
    slots = map_elements(ctx, _slot, inputs, int64, size=block_size)
    lengths = map_elements(ctx, _plus, [moved], int64, number=1)
    return [contiguous(ctx, one).reshape(sampled.size) for one in (tokens, moved, lengths, slots)]
