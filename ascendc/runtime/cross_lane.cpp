// Reductions, and vector instructions that move elements across lanes.

#include "core.h"

namespace npu_farm {

// A destination's stride counts results, and an index lies beside its value in a type of the same size.
void reduce_repeats(Op op, const Lanes& lanes, const Operand& dst, const Operand& src, Extreme order) {
    const int64_t size = size_of(src.dtype);
    const Span span = select_lanes(lanes, size);
    if (!span.rows) return;
    Cell cells[] = {cell_of(dst), cell_of(src), cell_of(viewed_as(dst, unsigned_dtype(size)))};
    int64_t result_bytes = 2 * size;
    switch (order) {
        case Extreme::VALUE_INDEX:
            cells[2].offset += size;
            break;
        case Extreme::INDEX_VALUE:
            cells[0].offset += size;
            break;
        case Extreme::ONLY_VALUE:
            result_bytes = size;
            break;
        case Extreme::ONLY_INDEX:
            result_bytes = sizeof(uint32_t);
            cells[0].buffer = BITS_OPERAND;
            cells[2].dtype = static_cast<int>(DType::uint32);
    }
    cells[0].pitch = cells[2].pitch = dst.repeat_stride * result_bytes;
    issue_cells(Op::REDUCE, cells, order == Extreme::ONLY_VALUE ? 2 : 3, span, static_cast<int>(op));
    if (op != Op::ADD) core->extremes = {op, span, src};
}

void reduce_groups(Op grouping, Op op, const Lanes& lanes, const Operand& dst, const Operand& src) {
    const int64_t size = size_of(src.dtype);
    const Span span = select_lanes(lanes, size);
    if (!span.rows) return;
    Cell cells[] = {cell_of(dst), cell_of(src)};
    cells[0].pitch =
        dst.repeat_stride * (grouping == Op::REDUCE_PAIRS ? REPEAT_BYTES / 2 : REPEAT_BYTES / BLOCK * size);
    issue_cells(grouping, cells, 2, span, static_cast<int>(op));
}

// The result goes through a register and the scalar pipe, so whatever follows is ordered after it.
void reduce_all(Op op, const Lanes& lanes, const Operand& dst, const Operand& src, bool with_index) {
    const int64_t size = size_of(src.dtype);
    Span span = select_lanes(lanes, size);
    if (!span.width || !span.rows) return;
    if (span.rows > MOST_REPEATS) {  // unlike other instructions' repeats, these may be any number
        if (lanes.kind != Lanes::LEADING)
            unsupported("a reduction of more than 255 repeats under a mask of bits");
        span.width = lanes.count < REPEAT_BYTES / size ? lanes.count : REPEAT_BYTES / size;
    }
    core->extremes.span = {0, 0};
    if (with_index) {
        issue(Op::REDUCE_ALL, {dst, src, viewed_as(moved_by(dst, size), unsigned_dtype(size))}, span,
              static_cast<int>(op));
        core->extremes = {op, {1, 1}, dst};
    } else {
        const Operand result = in_register(REDUCED, src.dtype);
        issue(Op::REDUCE_ALL, {result, src}, span, static_cast<int>(op));
        order_steps();
        if (is_tensor(dst)) issue(Op::REDUCE, {dst, result}, {1, 1}, static_cast<int>(Op::MAX));
    }
    await_vector_pipe();
}

void read_reduction(DType dtype, void* value, void* index) {
    const auto [op, span, src] = core->extremes;
    const Operand place = in_register(REDUCED_INDEX, unsigned_dtype(size_of(dtype)));
    if (index && span.rows) {
        order_steps();
        issue(Op::REDUCE_ALL, {in_register(REDUCED, dtype), src, place}, span, static_cast<int>(op));
        load(place, index, size_of(dtype));
    }
    await_vector_pipe();
    load(in_register(REDUCED, dtype), value, size_of(dtype));
}

void spread_to_blocks(const Operand& dst, const Operand& src, int64_t repeats) {
    issue(Op::BRCB, {dst, src}, {MASKED, repeats});
}

void count_up(const Lanes& lanes, const Operand& dst, double first, double step) {
    const int64_t size = size_of(dst.dtype);
    const Span span = select_lanes(lanes, size);
    const DType working = is_real(dst.dtype) ? DType::float32 : DType::int32;
    if (lanes.kind == Lanes::COUNTED && step == 1 && dst.dtype == working)
        return issue(Op::ARANGE, {dst}, span, 0, first);

    const Span all{lanes.kind == Lanes::COUNTED ? span.width : span.rows * REPEAT_BYTES / size, 1};
    const auto scalar = [&](double value) {
        return is_real(working) ? number<float>(value) : number<int32_t>(value);
    };
    Operand numbers = spare(working);
    order_steps();
    issue(Op::ARANGE, {numbers}, all);
    order_steps();
    issue(Op::MUL, {numbers, numbers, scalar(step)}, all);
    order_steps();
    issue(Op::ADD, {numbers, numbers, scalar(first)}, all);
    order_steps();
    if (dst.dtype != working) {
        const Operand converted = spare(size == 4 ? working : dst.dtype, 1);
        issue(size == 4 ? Op::MOVE : Op::CAST, {converted, numbers}, all);
        numbers = viewed_as(converted, dst.dtype);
        order_steps();
    }
    if (span.width == MASKED) numbers.repeat_stride = REPEAT_BYTES / BLOCK;
    issue(Op::MOVE, {dst, numbers}, span);
}

void gather(const Lanes& lanes, const Operand& dst, const Operand& src, const Operand& given) {
    const Span span = select_lanes(lanes, size_of(dst.dtype));
    Operand offsets = viewed_as(given, DType::int32);
    if (span.width == MASKED)
        offsets.repeat_stride = REPEAT_BYTES / size_of(dst.dtype) * sizeof(int32_t) / BLOCK;
    issue(Op::GATHER, {dst, src, offsets}, span, static_cast<int>(Indexing::BYTES));
}

void gather_blocks(const Operand& given, const Operand& src, const Operand& offsets, int64_t repeats) {
    Operand dst = given;
    if (!dst.block_stride) dst.block_stride = 1;
    issue(Op::GATHER, {dst, src, viewed_as(offsets, DType::int32)}, {REPEAT_BYTES / BLOCK, repeats},
          static_cast<int>(Indexing::BLOCKS));
}

uint64_t gather_by_bits(const Operand& dst, const Operand& src, const Operand& bits, int64_t width,
                        int64_t repeats) {
    select_lanes(counted(0), 0);
    if (!width || !repeats) return 0;
    const Operand count = in_register(GATHERED_COUNT, DType::int64);
    issue(Op::GATHER_MASK, {dst, src, is_tensor(bits) ? viewed_as(bits, DType::uint8) : bits, count},
          {width, repeats});
    if (!is_tensor(bits)) {  // the count needs no values, so such a kernel can be timed without them
        const uint64_t in_tail = bits.address & ~(~uint64_t{0} << width % 64);
        return repeats * (width / 64 * __builtin_popcountll(bits.address) + __builtin_popcountll(in_tail));
    }
    uint64_t kept;
    load(count, &kept, sizeof kept);
    return kept;
}

void transpose_blocks(const Operand* dst, const Operand* src, int64_t repeats, bool high_src, bool high_dst) {
    Cell cells[2 * FRACTAL];
    for (int i = 0; i < FRACTAL; ++i) {
        cells[i] = cell_of(dst[i]);
        cells[FRACTAL + i] = cell_of(src[i]);
    }
    issue_cells(Op::TRANSPOSE_BLOCKS, cells, 2 * FRACTAL, {1, repeats}, high_src | high_dst << 1);
}

}  // namespace npu_farm
