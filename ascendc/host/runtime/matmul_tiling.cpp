// Cuts a product into a part for each core, and a part into the blocks that the cube's memories hold.
//
// Many kernels handle no tails, and rely on a tiling that has none where the shape allows it. So a size that
// divides evenly is taken unless it is much slower.
#include "npu_farm_host/matmul_tiling.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "npu_farm_host/logging.h"

namespace npu_farm::tiling {

using matmul_tiling::DataType;
using Sizes = MatmulRequest::Sizes;

constexpr int64_t kFractal = 16, kSumBytes = 4, kScaleBytes = 8, kBlockBits = 256;
constexpr int64_t kUsualRows = 128;  // of a block; the documentation recommends 128 x 256
constexpr double kTailPenalty = 1.5;
constexpr int64_t kSumsForALine = 64;  // fetching a row of A or a column of B takes as long as so many sums

int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }
int64_t whole_steps(int64_t count, int64_t step) { return ceil_div(count, step) * step; }
int64_t given_or(int64_t size, int64_t otherwise) { return size > 0 ? size : otherwise; }

int64_t bits_in(DataType dtype) {
#define NPU_FARM_BITS(name, code, bits) \
    if (dtype == DataType::name) return given_or(bits, 16);
    NPU_FARM_DATA_TYPES(NPU_FARM_BITS)
#undef NPU_FARM_BITS
    return 16;
}

// Whole fractals along each axis, whichever way the matrices lie.
Sizes grains_of(const MatmulRequest& asked) {
    const auto inner = [](DataType dtype) { return std::max(kFractal, kBlockBits / bits_in(dtype)); };
    return {asked.a.is_transposed ? inner(asked.a.dtype) : kFractal,
            std::max(asked.b.is_transposed ? kFractal : inner(asked.b.dtype), inner(asked.c.dtype)),
            inner(asked.a.dtype)};
}

struct Axis {
    int64_t size, fixed, least, most, grain;

    int64_t part(int64_t cores) const {
        if (fixed > 0) return fixed;
        const int64_t even = std::max(ceil_div(size, cores), least);
        return std::min({whole_steps(even, grain), size, given_or(most, size)});
    }
};

Sizes single_shape(const MatmulRequest& asked) {
    const Sizes grains = grains_of(asked);
    const auto axis = [&](int64_t Sizes::*of) {
        const int64_t grain =
            std::lcm(given_or(asked.base.*of, grains.*of), given_or(asked.alignment.*of, 1));
        return Axis{asked.shape.*of, asked.single.*of, asked.least_single.*of, asked.most_single.*of, grain};
    };
    const Axis m = axis(&Sizes::m), n = axis(&Sizes::n), k = axis(&Sizes::k);
    Sizes best;
    std::tuple<bool, double> least_cost{true, 0};
    for (int64_t deep = 1; deep <= (asked.splits_k ? asked.cores : 1); ++deep) {
        for (int64_t down = 1; down * deep <= asked.cores; ++down) {
            for (int64_t across = 1; across * down * deep <= asked.cores; ++across) {
                const Sizes part{m.part(down), n.part(across), k.part(deep)};
                const int64_t parts = ceil_div(m.size, part.m) * ceil_div(n.size, part.n) *
                                      (asked.splits_k ? ceil_div(k.size, part.k) : 1);
                const bool has_tail = m.size % part.m || n.size % part.n || k.size % part.k;
                const double work = double(part.m) * part.n + double(part.m + part.n) * kSumsForALine;
                const std::tuple cost{parts > asked.cores, work * (part.k + kSumsForALine) *
                                                               ceil_div(parts, asked.cores) *
                                                               (has_tail ? kTailPenalty : 1)};
                if (best.m < 0 || cost < least_cost) best = part, least_cost = cost;
            }
        }
    }
    return best;
}

// The side of a block: at most `most`, and a divisor of the part if there is a large one.
int64_t side_of(int64_t part, int64_t most, int64_t grain) {
    most = std::max(most / grain, int64_t{1}) * grain;
    if (part <= most) return whole_steps(part, grain);
    for (int64_t side = most; side * 2 >= most; side -= grain) {
        if (part % side == 0) return side;
    }
    return most;
}

bool refuse(const char* reason) {
    NPU_FARM_LOG("the Matmul's tiling failed: %s", reason);
    return false;
}

bool choose_blocks(MatmulRequest& asked, const Sizes& single) {
    TCubeTiling& tiling = asked.tiling;
    const Sizes grains = grains_of(asked), &fixed = asked.base;
    if (fixed.m > whole_steps(single.m, grains.m) || fixed.n > whole_steps(single.n, grains.n))
        return refuse("SetFixSplit asks for a block that is larger than a core's part");
    const int64_t a_bits = bits_in(asked.a.dtype), b_bits = bits_in(asked.b.dtype);
    int64_t area = asked.l0c / kSumBytes;
    // The kernel needs room in UB for a block, and for what it makes of it.
    if (asked.c.position >= matmul_tiling::TPosition::VECIN)
        area = std::min(area, asked.ub / (2 * kSumBytes));
    const int64_t tallest = asked.l0a * 8 / (2 * grains.k * a_bits);
    int64_t widest = std::min(asked.l0b * 8 / (2 * grains.k * b_bits), 2 * kUsualRows);
    if (tiling.isBias) widest = std::min(widest, asked.bias_table / kSumBytes);
    const int64_t rows = given_or(fixed.m, std::min(whole_steps(single.m, grains.m), kUsualRows));
    const int64_t n = given_or(fixed.n, side_of(single.n, std::min(widest, area / rows), grains.n));
    const int64_t m =
        given_or(fixed.m, side_of(single.m, std::min({tallest, 2 * kUsualRows, area / n}), grains.m));
    const int64_t deepest = std::min(asked.l0a * 8 / (m * a_bits), asked.l0b * 8 / (n * b_bits));
    const int64_t extras = n * (tiling.isBias * kSumBytes + asked.has_scales * kScaleBytes);
    const int64_t in_l1 = (asked.l1 - extras) * 8 / (m * a_bits + n * b_bits);
    const int64_t k = given_or(fixed.k, side_of(single.k, std::min(deepest, in_l1) / 2, grains.k));
    if (m * n * kSumBytes > asked.l0c) return refuse("a block of C is larger than L0C");
    if (k > deepest) return refuse("a block of A or B is larger than L0A or L0B");
    if (k > in_l1) return refuse("the blocks of A and B are larger than L1");

    const int64_t steps = ceil_div(single.k, k), room = in_l1 / k;
    const int64_t step = steps <= room ? steps : std::max(room / 2, int64_t{1});
    tiling.baseM = m, tiling.baseN = n, tiling.baseK = k;
    tiling.stepM = tiling.stepN = 1;
    tiling.stepKa = tiling.stepKb = step;
    tiling.depthA1 = tiling.depthB1 = 2 * step <= room && step < steps ? 2 * step : step;
    tiling.dbL0A = 2 * m * k * a_bits <= 8 * asked.l0a ? 2 : 1;
    tiling.dbL0B = 2 * n * k * b_bits <= 8 * asked.l0b ? 2 : 1;
    tiling.dbL0C = 2 * m * n * kSumBytes <= asked.l0c ? 2 : 1;
    tiling.shareL1Size = tiling.depthA1 * k * (m * a_bits + n * b_bits) / 8 + extras;
    tiling.shareL0CSize = tiling.dbL0C * m * n * kSumBytes;
    return true;
}

bool complete(MatmulRequest& asked) {
    TCubeTiling& tiling = asked.tiling;
    Sizes& shape = asked.shape;
    shape = {given_or(shape.m, tiling.M), given_or(shape.n, tiling.N), given_or(shape.k, tiling.Ka)};
    if (std::min({shape.m, shape.n, shape.k}) < 1)
        return refuse("SetShape or SetOrgShape must give M, N and K");
    tiling.M = given_or(tiling.M, shape.m), tiling.N = given_or(tiling.N, shape.n);
    tiling.Ka = given_or(tiling.Ka, shape.k), tiling.Kb = given_or(tiling.Kb, shape.k);
    const Sizes single = single_shape(asked);
    if (!choose_blocks(asked, single)) return false;
    asked.parts = {ceil_div(shape.m, single.m), ceil_div(shape.n, single.n),
                   asked.splits_k ? ceil_div(shape.k, single.k) : 1};
    tiling.usedCoreNum = std::min(asked.parts.m * asked.parts.n * asked.parts.k, asked.cores);
    tiling.singleCoreM = single.m, tiling.singleCoreN = single.n, tiling.singleCoreK = single.k;
    tiling.batchM = tiling.batchN = tiling.singleBatchM = tiling.singleBatchN = 1;
    return true;
}

}  // namespace npu_farm::tiling

namespace matmul_tiling {

MatmulApiTilingBase::MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform) {
    const auto size_of = [&](platform_ascendc::CoreMemType memory) {
        uint64_t size;
        platform.GetCoreMemSize(memory, size);
        return size;
    };
    using Memory = platform_ascendc::CoreMemType;
    asked_.l0a = size_of(Memory::L0_A), asked_.l0b = size_of(Memory::L0_B);
    SetBufferSpace(size_of(Memory::L1), size_of(Memory::L0_C), size_of(Memory::UB), size_of(Memory::BT));
}

MatmulApiTilingBase::MatmulApiTilingBase(const PlatformInfo& platform) : MatmulApiTilingBase() {
    asked_.l0a = npu_farm::tiling::given_or(platform.l0ASize, asked_.l0a);
    asked_.l0b = npu_farm::tiling::given_or(platform.l0BSize, asked_.l0b);
    SetBufferSpace(platform.l1Size, platform.l0CSize, platform.ubSize);
}

int32_t MatmulApiTilingBase::SetBufferSpace(int32_t l1Size, int32_t l0CSize, int32_t ubSize, int32_t btSize) {
    using npu_farm::tiling::given_or;
    asked_.l1 = given_or(l1Size, asked_.l1), asked_.l0c = given_or(l0CSize, asked_.l0c);
    asked_.ub = given_or(ubSize, asked_.ub), asked_.bias_table = given_or(btSize, asked_.bias_table);
    return std::min({l1Size, l0CSize, ubSize, btSize}) < -1 ? -1 : 0;
}

int32_t MatmulApiTilingBase::SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    TCubeTiling& to = asked_.tiling;
    to.M = m, to.N = n, to.Ka = ka, to.Kb = kb;
    return std::min({m, n, ka, kb}) < 1 ? -1 : 0;
}

int32_t MatmulApiTilingBase::SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    TCubeTiling& to = asked_.tiling;
    to.ALayoutInfoB = b, to.ALayoutInfoS = s, to.ALayoutInfoN = n, to.ALayoutInfoG = g, to.ALayoutInfoD = d;
    return 0;
}

int32_t MatmulApiTilingBase::SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    TCubeTiling& to = asked_.tiling;
    to.BLayoutInfoB = b, to.BLayoutInfoS = s, to.BLayoutInfoN = n, to.BLayoutInfoG = g, to.BLayoutInfoD = d;
    return 0;
}

int32_t MatmulApiTilingBase::SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    TCubeTiling& to = asked_.tiling;
    to.CLayoutInfoB = b, to.CLayoutInfoS1 = s, to.CLayoutInfoN = n, to.CLayoutInfoG = g, to.CLayoutInfoS2 = d;
    return 0;
}

int32_t MatmulApiTilingBase::SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n,
                                                   int32_t k) {
    SetALayout(batchA, m, 1, 1, k);
    SetBLayout(batchB, n, 1, 1, k);
    SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
    return SetBatchNum(std::max(batchA, batchB));
}

int64_t MatmulApiTilingBase::GetTiling(TCubeTiling& tiling) {
    // The object may be asked again for another shape, so what the tiling fills in must not stay in it.
    npu_farm::MatmulRequest request = asked_;
    if (!npu_farm::tiling::complete(request)) return -1;
    given_ = request;
    tiling = request.tiling;
    return 0;
}

int32_t MultiCoreMatmulTiling::GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
    m = given_.tiling.singleCoreM, n = given_.tiling.singleCoreN, k = given_.tiling.singleCoreK;
    return m ? 0 : -1;
}

int32_t MultiCoreMatmulTiling::GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim) const {
    dim = given_.tiling.usedCoreNum, mDim = given_.parts.m, nDim = given_.parts.n;
    return dim ? 0 : -1;
}

}  // namespace matmul_tiling
