// The host's tiling of a Matmul. It obeys the documented constraints, and its choices are not Huawei's.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "npu_farm_codes.h"
#include "platform.h"

// The toolkit has a host type and a kernel type of this name. Here they are one.
using AscendC::tiling::TCubeTiling;
namespace optiling {
using AscendC::tiling::TCubeTiling;
}

namespace matmul_tiling {

enum class TPosition : int32_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    MAX
};
enum class CubeFormat : int32_t {
    ND,
    NZ,
    ZN,
    ZZ,
    NN,
    ND_ALIGN,
    SCALAR,
    VECTOR,
    COLUMN_MAJOR,
    ROW_MAJOR = ND
};
// Projects cast ge::DataType to this, so the codes are the same.
#define NPU_FARM_TYPE(name, code, bits) name = code,
enum class DataType : int32_t { NPU_FARM_DATA_TYPES(NPU_FARM_TYPE) DT_BFLOAT16, DT_MAX };
#undef NPU_FARM_TYPE
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32, MXMODE };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct SysTilingTempBufSize {
    int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

struct MatmulConfigParams {
    MatmulConfigParams(int32_t type = 1, bool cache = false,
                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool by_vector = false)
        : mmConfigType(type),
          enableL1CacheUB(cache),
          scheduleType(schedule),
          traverse(order),
          enVecND2NZ(by_vector) {}

    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
};

}  // namespace matmul_tiling

namespace npu_farm {

// What host code has asked for. A size that is not positive is left to the tiling.
struct MatmulRequest {
    struct Sizes {
        int64_t m = -1, n = -1, k = -1;
    };
    struct Matrix {
        matmul_tiling::TPosition position = matmul_tiling::TPosition::GM;
        matmul_tiling::CubeFormat format = matmul_tiling::CubeFormat::ND;
        matmul_tiling::DataType dtype = matmul_tiling::DataType::DT_FLOAT16;
        bool is_transposed = false;
    };

    Matrix a, b, c, bias;
    Sizes shape, single, most_single, least_single, alignment, base;
    int64_t cores = 1, l1 = 0, l0a = 0, l0b = 0, l0c = 0, ub = 0, bias_table = 0;
    bool splits_k = false, has_scales = false;
    TCubeTiling tiling;  // the fields that are only passed on; and all, once it is tiled
    Sizes parts;         // how many cores share each axis
};

}  // namespace npu_farm

namespace matmul_tiling {

// Setters give 0, or -1 for a size that cannot be.
class MatmulApiTilingBase {
public:
    MatmulApiTilingBase() : MatmulApiTilingBase(platform_ascendc::PlatformAscendC(nullptr)) {}
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform);
    explicit MatmulApiTilingBase(const PlatformInfo& platform);
    virtual ~MatmulApiTilingBase() = default;

    int32_t SetAType(TPosition pos, CubeFormat type, DataType dataType, bool isTrans = false) {
        return set(asked_.a, {pos, type, dataType, isTrans});
    }
    int32_t SetBType(TPosition pos, CubeFormat type, DataType dataType, bool isTrans = false) {
        return set(asked_.b, {pos, type, dataType, isTrans});
    }
    int32_t SetCType(TPosition pos, CubeFormat type, DataType dataType) {
        return set(asked_.c, {pos, type, dataType});
    }
    int32_t SetBiasType(TPosition pos, CubeFormat type, DataType dataType) {
        return set(asked_.bias, {pos, type, dataType});
    }
    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return set(asked_.shape, {m, n, k}); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb);
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k);
    int32_t SetBatchNum(int32_t batch) { return set(asked_.tiling.BatchNum, batch); }
    int32_t EnableBias(bool isBias = false) { return set<int32_t>(asked_.tiling.isBias, isBias); }
    int32_t SetBias(bool isBias = false) { return EnableBias(isBias); }
    int32_t SetDequantType(DequantType type) { return set(asked_.has_scales, type == DequantType::TENSOR); }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        return set(asked_.base, {m, n, k});
    }
    int32_t SetBufferSpace(int32_t l1Size = -1, int32_t l0CSize = -1, int32_t ubSize = -1,
                           int32_t btSize = -1);
    int32_t SetTraverse(MatrixTraverse traverse) {
        return set<int32_t>(asked_.tiling.iterateOrder, traverse == MatrixTraverse::FIRSTN);
    }
    void SetMatmulConfigParams(int32_t = 1, bool = false, ScheduleType = ScheduleType::INNER_PRODUCT,
                               MatrixTraverse traverse = MatrixTraverse::NOSET, bool = false) {
        if (traverse != MatrixTraverse::NOSET) SetTraverse(traverse);
    }
    void SetMatmulConfigParams(const MatmulConfigParams& params) {
        SetMatmulConfigParams(params.mmConfigType, params.enableL1CacheUB, params.scheduleType,
                              params.traverse);
    }

    // The documentation says that the first three have no effect yet. The others change no size here.
    int32_t SetSplitRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1,
                          int32_t = -1) {
        return 0;
    }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    int32_t SetMadType(MatrixMadType) { return 0; }
    int32_t SetSparse(bool = false) { return 0; }
    bool EnableL1BankConflictOptimise() { return false; }

    int64_t GetTiling(TCubeTiling& tiling);
    int32_t GetBaseM() const { return given_.tiling.baseM; }
    int32_t GetBaseN() const { return given_.tiling.baseN; }
    int32_t GetBaseK() const { return given_.tiling.baseK; }

protected:
    template <typename T>
    static int32_t set(T& field, const T& value) {
        field = value;
        return 0;
    }

    npu_farm::MatmulRequest asked_, given_;
};

class MatmulApiTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t SetDim(int32_t dim) { return dim > 0 ? set<int64_t>(asked_.cores, dim) : -1; }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        return set(asked_.single, {m, n, k});
    }
    int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1,
                           int32_t minN = -1, int32_t minK = -1) {
        asked_.most_single = {maxM, maxN, maxK};
        return set(asked_.least_single, {minM, minN, minK});
    }
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return set(asked_.alignment, {m, n, k}); }
    void EnableMultiCoreSplitK(bool flag) { asked_.splits_k = flag; }
    void SetSplitK(bool flag) { EnableMultiCoreSplitK(flag); }

    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const;
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim) const;
};

class BatchMatmulTiling : public MultiCoreMatmulTiling {
public:
    using MultiCoreMatmulTiling::MultiCoreMatmulTiling;

    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim, int32_t& batchCoreM,
                       int32_t& batchCoreN) const {
        batchCoreM = batchCoreN = 1;
        return MultiCoreMatmulTiling::GetCoreNum(dim, mDim, nDim);
    }
};

}  // namespace matmul_tiling

#define NPU_FARM_BUFFER_SIZES(Name)                                                              \
    inline int32_t Name(const TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes) { \
        sizes = {tiling.shareUbSize, tiling.shareL1Size, tiling.shareL0CSize};                   \
        return 0;                                                                                \
    }
NPU_FARM_BUFFER_SIZES(MatmulGetTmpBufSize)
NPU_FARM_BUFFER_SIZES(MatmulGetTmpBufSizeV2)
NPU_FARM_BUFFER_SIZES(MultiCoreMatmulGetTmpBufSize)
NPU_FARM_BUFFER_SIZES(MultiCoreMatmulGetTmpBufSizeV2)
NPU_FARM_BUFFER_SIZES(BatchMatmulGetTmpBufSize)
NPU_FARM_BUFFER_SIZES(BatchMatmulGetTmpBufSizeV2)
#undef NPU_FARM_BUFFER_SIZES
