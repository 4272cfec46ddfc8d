// The product, and the way out of L0C.

#include "core.h"

namespace npu_farm {
namespace {

struct MmadCells {
    Cell c, a, b;
    Product product;
    Cell bias{};
};

struct FixpipeCells {
    Cell dst, src;
    Outlet outlet{};
    char unused[2 * sizeof(Cell) - sizeof(Outlet)]{};
    Cell scales{};
};

int64_t unit_flag_of(uint8_t setting) { return setting & 2 ? setting & 3 : 0; }

// The instruction, not the tensor, says that sums are in L0C. So one that was never given a place starts at
// 0.
Operand sums_at(const Operand& c) { return is_tensor(c) ? c : in_local(Memory::L0C, c.address, c.dtype); }

bool converts(QuantMode_t mode, DType from, DType to) {
    const bool to_bytes = size_of(to) == 1;
    switch (mode) {
        case NoQuant:
            return from == to;
        case F322F16:
            return from == DType::float32 && to == DType::float16;
        case F322BF16:
            return from == DType::float32 && to == DType::bfloat16;
        case DEQF16:
        case VDEQF16:
            return from == DType::int32 && to == DType::float16;
        case QF322B8_PRE:
        case VQF322B8_PRE:
            return from == DType::float32 && to_bytes;
        case REQ8:
        case VREQ8:
            return from == DType::int32 && to_bytes;
        default:
            return false;
    }
}

}  // namespace

void mmad(const Operand& c, const Operand& a, const Operand& b, const Operand& bias, int bits,
          const AscendC::MmadParams& p, bool is_sparse) {
    if (!core->is_cube || !p.m || !p.n || !p.k) return;
    require_field("m", p.m, MOST_CUBE_SIDE);
    require_field("n", p.n, MOST_CUBE_SIDE);
    require_field("k", p.k, MOST_CUBE_SIDE);
    const bool has_start = !p.cmatrixInitVal || p.isBias;
    const bool from_table = has_start && (is_tensor(bias) ? memory_of(bias) == Memory::BT : p.cmatrixSource);
    const LeftLayout layout = p.m == 1                          ? LeftLayout::VECTOR
                              : p.kDirectionAlign && bits == 32 ? LeftLayout::WIDE
                                                                : LeftLayout::PLAIN;
    const Packing packing = is_sparse ? Packing::SPARSE : bits == 4 ? Packing::NIBBLES : Packing::PLAIN;
    MmadCells cells{cell_of(sums_at(c)),
                    cell_of(a),
                    cell_of(b),
                    {p.k, core->cube.hf32, unit_flag_of(p.unitFlag), static_cast<int>(layout),
                     static_cast<int>(packing)}};
    if (from_table) cells.bias = cell_of(is_tensor(bias) ? bias : in_local(Memory::BT, 0, c.dtype));
    if (is_sparse && from_table) unsupported("MmadWithSparse with a bias");
    if (is_sparse) cells.bias = indices_of(b);
    issue_cells(Op::MMAD, &cells.c, 4 + (from_table || is_sparse), {p.n, p.m}, has_start && !from_table);
}

void set_hf32(bool on) { core->cube.hf32 = on; }

void fixpipe(const Operand& dst, const Operand& src, const Operand& scales, bool wants_rows,
             const AscendC::FixpipeParamsV220& p) {
    const bool to_rows = wants_rows && is_global(dst);
    if (!core->is_cube || !p.nSize || !p.mSize || (to_rows && !p.ndNum)) return;
    require_field("nSize", p.nSize, MOST_CUBE_SIDE);
    if (!is_global(dst) && memory_of(dst) == Memory::UB) {
        fail(Fault::ILLEGAL_INSTRUCTION, "the 910B has no way from L0C to UB: go through global memory");
    }
    if (!converts(p.quantPre, src.dtype, dst.dtype)) {
        fail(Fault::UNSUPPORTED_DTYPE, "this quantPre does not convert %s to %s",
             DTYPE_NAMES[static_cast<int>(src.dtype)], DTYPE_NAMES[static_cast<int>(dst.dtype)]);
    }
    const int64_t size = size_of(dst.dtype);
    const int64_t columns = size == 1 ? 2 * FRACTAL : size == 4 && p.isChannelSplit ? FRACTAL / 2 : FRACTAL;
    const bool has_scales = p.quantPre == VDEQF16 || p.quantPre == VQF322B8_PRE || p.quantPre == VREQ8;
    const bool has_scale = p.quantPre == DEQF16 || p.quantPre == QF322B8_PRE || p.quantPre == REQ8;
    const Operand vector = is_tensor(scales) ? scales : core->cube.scales;
    if (has_scales && !is_tensor(vector)) {
        fail(Fault::ILLEGAL_INSTRUCTION, "this quantPre needs a tensor of scales, or SetFixPipeConfig");
    }
    FixpipeCells cells{cell_of(dst), cell_of(sums_at(src))};
    cells.dst.pitch = p.dstStride * (to_rows ? size : BLOCK);
    cells.src.pitch = p.srcStride * SUMS_ROW;
    cells.outlet = {to_rows ? p.ndNum : 1, p.dstNdStride * size,    p.srcNdStride * SUMS_BYTES, p.reluEn,
                    to_rows ? 0 : columns, unit_flag_of(p.unitFlag)};
    cells.scales = cell_of(has_scales ? viewed_as(vector, DType::uint64) : number(p.deqScalar));
    const int64_t n = to_rows ? p.nSize : round_up(p.nSize, columns < FRACTAL ? columns : FRACTAL);
    issue_cells(Op::FIXPIPE, &cells.dst, 4 + (has_scales || has_scale), {n, p.mSize}, 0, 1);
}

void fixpipe(const Operand& dst, const Operand& src, const AscendC::DataCopyCO12DstParams& p) {
    AscendC::FixpipeParamsV220 whole = core->cube.fixpipe;
    whole.nSize = p.nSize;
    whole.mSize = p.mSize;
    whole.srcStride = p.srcStride;
    whole.dstStride = p.dstStride;
    whole.quantPre = p.quantPre;
    whole.reluEn = p.reluPre;
    whole.unitFlag = p.unitFlag;
    whole.isChannelSplit = p.channelSplit;
    fixpipe(dst, src, {}, p.nz2ndEn, whole);
}

void set_fixpipe_matrices(uint16_t count, uint16_t src_step, uint16_t dst_step) {
    core->cube.fixpipe.ndNum = count;
    core->cube.fixpipe.srcNdStride = src_step;
    core->cube.fixpipe.dstNdStride = dst_step;
}

void set_fixpipe_scale(uint64_t scale) { core->cube.fixpipe.deqScalar = scale; }

void set_fixpipe_scales(const Operand& scales, bool clears_unit_flags) {
    if (is_tensor(scales) && memory_of(scales) == Memory::FB) core->cube.scales = scales;
    if (clears_unit_flags) issue(Op::CLEAR_UNIT_FLAGS, {});
}

}  // namespace npu_farm
