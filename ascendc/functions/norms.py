"""LayerNorm, RmsNorm and their relatives."""

import npu
from ascendc.functions.reductions import fold_rows, transposed
from ascendc.functions.rows import Role, row_function
from ascendc.functions.tiles import Function, Spare, apply, convert
from npu import LocalTensor, float32
from opsnn.elementwise import Value, scaled
from opsnn.elementwise.formulas import times
from opsnn.ops.norm_gradients import projected
from opsnn.ops.row_norms import inverse_root, normalised, rms_normalised, with_moments
from opsnn.rowwise import total

ALL, COLUMN, ROW = Role.MATRIX, Role.COLUMNS, Role.PACKED


def _normalize(
    centre: Value, variance: Value, x: Value, gamma: Value | None, beta: Value | None, eps: Value
) -> list[Value]:
    rstd = inverse_root(variance, eps)
    return [scaled((x - centre) * rstd, gamma, beta), rstd]


def _layer_norm_gradient(
    centre: Value, variance: Value, dy: Value, x: Value, gamma: Value, eps: Value
) -> list[Value]:
    standard, rstd = _normalize(centre, variance, x, None, None, eps)
    return [projected(dy * gamma, standard) * rstd, standard]


def _parameter_gradients(
    spare: Spare,
    d_gamma: LocalTensor,
    d_beta: LocalTensor,
    standard: LocalTensor,
    dy: LocalTensor,
    rows: int,
    pitch: int,
    _width: int,
) -> None:
    terms = spare.take(float32, pitch, rows)
    apply(spare, times, [terms], [standard, dy], pitch, rows)
    fold_rows(spare, npu.add, d_gamma, terms, pitch, rows)
    convert(spare, terms, dy, pitch, rows)
    fold_rows(spare, npu.add, d_beta, terms, pitch, rows)


_standardise = row_function(
    lambda x, eps: with_moments(x, None, None, eps=eps), [ALL, ROW, ROW], [ALL, COLUMN]
)


def _group_norm(
    spare: Spare,
    dst: LocalTensor,
    mean: LocalTensor,
    variance: LocalTensor,
    x: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    eps: float,
    images: int,
    channels: int,
    pixels: int,
    groups: int,
) -> None:
    if x.dtype.align(pixels) != pixels:
        raise NotImplementedError(
            "the simulator's headers lack GroupNorm of channels that are not whole blocks"
        )
    standard, width = spare.take(float32, pixels, images * channels), channels // groups * pixels
    _standardise(spare.copy(), standard, mean, variance, x, eps, images * groups, width, width)
    parameters = [spare.spread(gamma, channels), spare.spread(beta, channels)]
    for start in range(0, images * channels * pixels, channels * pixels):
        apply(spare, scaled, [dst[start:]], [standard[start:], *parameters], pixels, channels)


def _batch_norm(
    spare: Spare,
    dst: LocalTensor,
    mean: LocalTensor,
    variance: LocalTensor,
    x: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    eps: float,
    rows: int,
    width: int,
) -> None:
    """Along the columns. As documented, gamma and beta have one element for each row."""
    wide = spare.take(float32, width, rows)
    convert(spare, wide, x, width, rows)
    columns = transposed(spare, wide, width, rows)
    _standardise(spare.copy(), columns, mean, variance, columns, eps, width, float32.align(rows), rows)
    npu.transpose(wide, columns, rows, width)
    apply(spare, scaled, [dst], [wide, spare.spread(gamma, rows), spare.spread(beta, rows)], width, rows)


def _welford_step(mean: Value, squares: Value, x: Value, share: Value) -> list[Value]:
    new_mean = mean + (x - mean) * share
    return [new_mean, squares + (x - mean) * (x - new_mean)]


def _welford_update(
    spare: Spare,
    mean: LocalTensor,
    squares: LocalTensor,
    old_mean: LocalTensor,
    old_squares: LocalTensor,
    x: LocalTensor,
    share: float,
    count: int,
    kept: int,
) -> None:
    """The first `kept` elements that are not updated keep their old values."""
    for new, old in ((mean, old_mean), (squares, old_squares)):
        if kept > count and new.cell != old.cell:
            npu.copy(new, old, kept)
    apply(spare, _welford_step, [mean, squares], [old_mean, old_squares, x, share], count)


def _pooled_moments(means: Value, squares: Value, counts: Value, factor: Value) -> list[Value]:
    weights = counts.to(float32)
    centre = total(means * weights) / total(weights)
    return [centre, total(squares + weights * (means - centre) * (means - centre)) * factor]


_pool = row_function(_pooled_moments, [ROW, ROW], [ALL, ALL, ALL, COLUMN])


def _welford_finalize(
    spare: Spare,
    mean: LocalTensor,
    variance: LocalTensor,
    means: LocalTensor,
    squares: LocalTensor,
    counts: LocalTensor | None,
    factor: float,
    width: int,
    head_count: int,
    tail: int,
    tail_count: int,
) -> None:
    if counts is None:
        counts = spare.take(float32, width)
        npu.duplicate(counts, tail_count, width)
        npu.duplicate(counts, head_count, width - tail)
    _pool(spare, mean, variance, means, squares, counts, factor, 1, width, width)


FUNCTIONS: dict[str, Function] = {
    "RmsNorm": row_function(
        lambda x, gamma, eps: rms_normalised(x, gamma, eps=eps)[0], [ALL], [ALL, COLUMN, COLUMN]
    ),
    "LayerNorm": row_function(
        lambda x, gamma, beta, eps: with_moments(x, gamma, beta, eps=eps),
        [ALL, ROW, ROW],
        [ALL, *[COLUMN] * 3],
    ),
    "LayerNormWithRstd": row_function(
        lambda x, gamma, beta, eps: normalised(x, gamma, beta, eps=eps), [ALL, ROW, ROW], [ALL, *[COLUMN] * 3]
    ),
    "DeepNorm": row_function(
        lambda x, gx, gamma, beta, alpha, eps: normalised(x * alpha + gx, gamma, beta, eps=eps),
        [ALL, ROW, ROW],
        [ALL, ALL, *[COLUMN] * 4],
    ),
    "Normalize": row_function(_normalize, [ALL, ROW], [ROW, ROW, ALL, *[COLUMN] * 3]),
    "LayerNormGrad": row_function(_layer_norm_gradient, [ALL, ALL], [ROW, ROW, ALL, ALL, COLUMN, COLUMN]),
    "LayerNormGradBeta": _parameter_gradients,
    "GroupNorm": _group_norm,
    "BatchNorm": _batch_norm,
    "WelfordUpdate": _welford_update,
    "WelfordFinalize": _welford_finalize,
}
