// The core that a kernel runs on: its number and kind, its workspace, and its control register.
#pragma once

#include "npu_farm/tensors.h"

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
    KERNEL_TYPE_AICORE,
    KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE,
    KERNEL_TYPE_MIX_VECTOR_CORE,
    KERNEL_TYPE_MAX,
};

namespace AscendC {
inline constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
}

namespace npu_farm {

constexpr CoreType core_type_of(KernelMetaType type) {
    const bool has_cube =
        type == KERNEL_TYPE_AIC_ONLY || type == KERNEL_TYPE_MIX_AIC_1_0 || type == KERNEL_TYPE_MIX_AIC_1_2;
    return has_cube                          ? CoreType::OTHER
           : type == KERNEL_TYPE_MIX_AIC_1_1 ? CoreType::ONE_TO_ONE
                                             : CoreType::VECTOR_ONLY;
}

// Only vector cores run. A kernel that asks which kind it is on may have left work to a cube core.
struct ThisCoreType {
    constexpr operator int32_t() const {
        if (!std::is_constant_evaluated()) note_core_type_test();
        return AscendC::AIV;
    }
};

}  // namespace npu_farm

inline constexpr npu_farm::ThisCoreType g_coreType;

#define ASCEND_IS_AIV constexpr(::npu_farm::note_core_type_test(); true)
#define ASCEND_IS_AIC constexpr(::npu_farm::note_core_type_test(); false)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

#define KERNEL_TASK_TYPE_DEFAULT(type) \
    ::npu_farm::declare_core_type(::npu_farm::core_type_of(type), #type, true)
#define KERNEL_TASK_TYPE(key, type)                                                                   \
    (TILING_KEY_IS(key) ? ::npu_farm::declare_core_type(::npu_farm::core_type_of(type), #type, false) \
                        : void())

namespace AscendC {

using ::g_coreType;

inline int64_t GetBlockIdx() { return npu_farm::block_index(); }
inline int64_t GetBlockNum() { return npu_farm::block_count(); }
inline int64_t GetSubBlockIdx() { return 0; }
inline int64_t GetSubBlockNum() { return 1; }
inline int64_t GetTaskRatio() { return 1; }
inline int64_t GetTaskRation() { return GetTaskRatio(); }
inline void GetArchVersion(uint32_t& coreVersion) { coreVersion = __CCE_AICORE__; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

// It grows, and is no measure of time: `farm profile` gives that.
inline int64_t GetSystemCycle() { return npu_farm::elapsed_instructions(); }

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return npu_farm::user_workspace(workspace); }
inline GM_ADDR GetSysWorkSpacePtr() { return npu_farm::system_workspace(); }
inline void SetSysWorkspace(GM_ADDR workspace) { npu_farm::set_system_workspace(workspace); }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }

inline void InitSocState() { npu_farm::reset_modes(); }

enum class SaturationMode : uint8_t { FLOAT, CAST };

template <SaturationMode mode>
void SetSaturationFlag(bool enableSat) {
    if (mode == SaturationMode::FLOAT) return npu_farm::set_saturation(enableSat);
    if (!enableSat) npu_farm::unsupported("SetSaturationFlag<CAST>(false)");
}

template <SaturationMode mode>
bool GetSaturationFlag() {
    return mode == SaturationMode::CAST || npu_farm::is_saturating();
}

// The 910B has one bit of this register. It is set while infinities and NaNs are kept.
template <int8_t startBit, int8_t endBit>
void SetCtrlSpr(int64_t value) {
    if (startBit != 48 || endBit != 48) npu_farm::unsupported("SetCtrlSpr for other bits than 48");
    npu_farm::set_saturation(!value);
}

template <int8_t startBit, int8_t endBit>
int64_t GetCtrlSpr() {
    if (startBit != 48 || endBit != 48) npu_farm::unsupported("GetCtrlSpr for other bits than 48");
    return !npu_farm::is_saturating();
}

}  // namespace AscendC

using AscendC::GetSysWorkSpacePtr;
