// Loads into L1, L0A and L0B, and into the tables of biases and scales.

#include "core.h"

namespace npu_farm {
namespace {

// The cells of an im2col's `Unfolding` follow its two operands.
struct Im2col {
    Cell dst, src;
    Unfolding window;
};

Cell with_pitch(const Operand& x, int64_t pitch) {
    Cell cell = cell_of(x);
    cell.pitch = pitch;
    return cell;
}

// Biases of 16 bits come 32 at a time. Half of those may fall past the table's last buffer, where nothing is.
bool ends_past_last_buffer(const Operand& dst, int64_t bytes) {
    const uint64_t end = local_pointer(Memory::BT, core->pipe_tops[static_cast<int>(Memory::BT)]);
    return dst.buffer > 0 && dst.address + bytes == end + SUMS_ROW;
}

// With `bits`, each repeat is a square of such elements that is transposed.
void move_fractals(const Operand& dst, const Operand& src, int bits,
                   const AscendC::LoadData2dTransposeParams& p) {
    if (!p.repeatTimes) return;
    const int64_t bytes = FRACTAL_BYTES * (!bits ? 1 : bits < FRACTAL ? FRACTAL / bits : bits / FRACTAL);
    const Cell cells[] = {
        with_pitch(dst, (p.dstGap + 1) * FRACTAL_BYTES),
        with_pitch(moved_by(src, p.startIndex * bytes), (p.addrMode ? -1 : 1) * p.srcStride * bytes),
        {(p.dstFracGap + 1) * FRACTAL_BYTES, 0, 0, 0, 0}};
    issue_cells(Op::LOAD_FRACTALS, cells, 3, {1, p.repeatTimes}, bits);
}

Unfolding unfolding_of(const Image& image, const Filter& filter, int64_t more_width, int64_t more_height) {
    const int64_t width = filter.filterW + more_width, span = (width - 1) * filter.dilationFilterW + 1;
    const int64_t room = image.l1W + image.padList[0] + image.padList[1] - span;
    Unfolding window{};
    window.height = image.l1H;
    window.width = image.l1W;
    window.kernel_height = filter.filterH + more_height;
    window.kernel_width = width;
    window.stride_down = filter.strideH;
    window.stride_across = filter.strideW;
    window.dilation_down = filter.dilationFilterH;
    window.dilation_across = filter.dilationFilterW;
    window.above = image.padList[2];
    window.left = image.padList[0];
    window.output_width = room < 0 ? 0 : room / (filter.strideW ? filter.strideW : 1) + 1;
    window.padding = core->cube.padding;
    return window;
}

// The engine counts pairs of int4 as elements.
void unfold(const Operand& dst, const Operand& src, int bits, Unfolding window, int64_t m, int64_t k,
            bool transposes) {
    if (!(m && k && window.height && window.width && window.kernel_height && window.kernel_width)) return;
    const bool is_b = memory_of(dst) == Memory::L0B;
    if (bits < 16 && (is_b || transposes)) {
        fail(Fault::UNSUPPORTED_DTYPE, "LoadData of windows cannot transpose elements of %d bits", bits);
    }
    if (bits == 4) window.k_start /= 2, k = (k + 1) / 2;
    const Im2col cells{cell_of(dst), cell_of(src), window};
    issue_cells(Op::IM2COL, &cells.dst, sizeof cells / sizeof(Cell), {k, m}, transposes && !is_b);
}

}  // namespace

void copy_to_fractals(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& p) {
    const int64_t size = size_of(src.dtype);
    if (memory_of(dst) != Memory::UB) {
        require_field("ndNum", p.ndNum, MOST_COPY_ROWS);
        require_field("nValue", p.nValue, MOST_NZ_ROWS);
    }
    for (int64_t matrix = 0; matrix < p.ndNum && p.nValue && p.dValue; ++matrix) {
        const Operand to = moved_by(dst, matrix * p.dstNzMatrixStride * size);
        const Operand from = moved_by(src, matrix * p.srcNdMatrixStride * size);
        if (memory_of(dst) != Memory::UB) {
            require_one_core(dst, src);
            Cell cells[] = {with_pitch(to, p.dstNzC0Stride * BLOCK), with_pitch(from, p.srcDValue * size)};
            cells[0].block_stride = p.dstNzNStride;
            issue_cells(Op::ND2NZ, cells, 2, {p.dValue, p.nValue});
            continue;
        }
        for (int64_t start = 0; start < p.dValue * size; start += BLOCK) {  // UB has no such instruction
            const int64_t bytes = AscendC::Std::min(BLOCK, p.dValue * size - start);
            copy_padded(moved_by(to, start * p.dstNzC0Stride), moved_by(from, start),
                        {p.nValue, bytes, p.srcDValue * size - bytes, (p.dstNzNStride - 1) * BLOCK},
                        {true, 0, (BLOCK - bytes) / size, {0, Operand::NUMBER, src.dtype}});
        }
    }
}

void load_table(const Operand& dst, const Operand& src, const Burst& burst) {
    if (!burst.rows || !burst.bytes) return;
    int64_t count = burst.bytes / size_of(src.dtype);
    if (dst.dtype != src.dtype && burst.rows == 1 && ends_past_last_buffer(dst, count * size_of(dst.dtype)))
        count -= FRACTAL;
    const Cell cells[] = {with_pitch(dst, count * size_of(dst.dtype) + burst.target_gap),
                          with_pitch(src, burst.bytes + burst.source_gap)};
    issue_cells(Op::LOAD_TABLE, cells, 2, {count, burst.rows});
}

void load_fractals(const Operand& dst, const Operand& src, const AscendC::LoadData2DParams& p) {
    const bool transposes = p.ifTranspose && !is_global(src);
    if (transposes && size_of(src.dtype) != 2) {
        fail(Fault::UNSUPPORTED_DTYPE, "ifTranspose is only for elements of 16 bits, and these are %s",
             DTYPE_NAMES[static_cast<int>(src.dtype)]);
    }
    move_fractals(dst, src, transposes ? 16 : 0,
                  {p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, 0, p.addrMode});
}

void load_sparse(const Operand& dst, const Operand& src, const Operand& indices,
                 const AscendC::LoadData2DParams& p) {
    constexpr int64_t INDEX_BYTES = FRACTAL_BYTES / 4;
    move_fractals(dst, src, 0, {p.startIndex, p.repeatTimes, 1, 0, 0});
    const Cell cells[] = {indices_of(dst), cell_of(moved_by(indices, p.startIndex * INDEX_BYTES))};
    issue_cells(Op::LOAD_TABLE, cells, 2, {p.repeatTimes * INDEX_BYTES, 1});
}

void load_squares(const Operand& dst, const Operand& src, int bits,
                  const AscendC::LoadData2dTransposeParams& params) {
    move_fractals(dst, src, bits, params);
}

// Each repeat is one fractal, further along k or further down.
void load_windows(const Operand& dst, const Operand& src, int bits, const Filter& filter,
                  const WindowsV1& p) {
    if (p.cSize) unsupported("LoadData with cSize");
    Unfolding window = unfolding_of(core->cube.images[0], filter, 0, 0);
    if (!filter.strideH || !filter.strideW) fail(Fault::ILLEGAL_INSTRUCTION, "LoadData has a stride of 0");
    const int64_t lanes = 8 * BLOCK / bits;
    window.channel_bytes = (p.c1Index + 1 + p.repeatTime) * BLOCK;
    window.m_start = (p.leftTopH + window.above) / filter.strideH * window.output_width +
                     (p.leftTopW + window.left) / filter.strideW;
    window.k_start =
        ((p.c1Index * filter.filterH + p.fetchFilterH) * filter.filterW + p.fetchFilterW) * lanes;
    for (int64_t repeat = 0; repeat < p.repeatTime; ++repeat) {
        unfold(moved_by(dst, repeat * p.jumpStride * FRACTAL_BYTES), src, bits, window, FRACTAL, lanes,
               false);
        p.repeatMode ? window.m_start += FRACTAL : window.k_start += lanes;
    }
}

void load_windows(const Operand& dst, const Operand& src, int bits, const Filter& filter,
                  const WindowsV2& p) {
    const AscendC::LoadDataRepeatParam& repeats = core->cube.repeats;
    Unfolding window =
        unfolding_of(core->cube.images[p.fMatrixCtrl], filter, 256 * p.filterSizeW, 256 * p.filterSizeH);
    const int64_t lanes = 8 * BLOCK / bits, rest = p.channelSize % lanes;
    const bool has_narrow_plane = rest >= 4 && !(rest & (rest - 1));
    window.channel_bytes = (has_narrow_plane ? p.channelSize : round_up(p.channelSize, lanes)) * bits / 8;
    window.m_start = p.mStartPt;
    window.k_start = p.kStartPt;
    int64_t m = p.mExtension, k = p.kExtension;
    if (repeats.repeatTime != 1 && repeats.repeatMode) {
        window.k_piece = round_up(k, lanes) / lanes;
        window.k_step = repeats.repeatStride;
        k = window.k_piece * lanes * repeats.repeatTime;
    } else if (repeats.repeatTime != 1) {
        window.m_piece = round_up(m, FRACTAL);
        window.m_step = repeats.repeatStride * FRACTAL;
        m = window.m_piece * repeats.repeatTime;
    }
    if (p.channelSize) unfold(dst, src, bits, window, m, k, p.enTranspose);
}

void load_windows(const Operand& dst, const Operand& src, int bits, const AscendC::LoadData3DParamsV2Pro& p) {
    const auto byte = [&](int at) { return static_cast<uint8_t>(p.filterConfig >> 8 * at); };
    const auto word = [&](int at) { return static_cast<uint16_t>(p.extConfig >> 16 * at); };
    load_windows(dst, src, bits, Filter{byte(0), byte(1), byte(2), byte(3), byte(4), byte(5)},
                 WindowsV2{p.channelSize, word(0), word(1), word(2), word(3), p.enTranspose, p.enSmallK,
                           p.filterSizeW, p.filterSizeH, p.fMatrixCtrl});
}

void fill_local(const Operand& dst, const Operand& value, int64_t repeats, int64_t length, int64_t gap) {
    require_field("repeatTimes", repeats, INT16_MAX);
    require_field("blockNum", length, INT16_MAX);
    require_field("dstGap", gap, INT16_MAX);
    if (!repeats || !length) return;
    const int64_t unit = memory_of(dst) == Memory::L1 ? BLOCK : FRACTAL_BYTES;
    const Cell cells[] = {with_pitch(dst, (length + gap) * unit), cell_of(value)};
    issue_cells(Op::FILL, cells, 2, {length * unit / BLOCK, repeats});
}

void set_image(const Image& image, bool is_right) { core->cube.images[is_right] = image; }
void set_image_padding(const Operand& value) { core->cube.padding = value.address; }
void set_window_repeats(const AscendC::LoadDataRepeatParam& repeats) { core->cube.repeats = repeats; }

}  // namespace npu_farm
