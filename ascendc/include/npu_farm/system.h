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

#ifdef NPU_FARM_CUBE_CORE
inline constexpr int32_t g_coreType = AscendC::AIC;
#else
inline constexpr int32_t g_coreType = AscendC::AIV;
#endif

#define ASCEND_IS_AIV constexpr(::g_coreType == ::AscendC::AIV)
#define ASCEND_IS_AIC constexpr(::g_coreType == ::AscendC::AIC)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

// These are read before the kernel is compiled: see outline.h.
#define KERNEL_TASK_TYPE_DEFAULT(type) static_cast<void>(type)
#define KERNEL_TASK_TYPE(key, type) static_cast<void>(type)

namespace AscendC {

using ::g_coreType;

inline int64_t GetBlockIdx() { return npu_farm::core_index(); }
inline int64_t GetBlockNum() { return npu_farm::block_count(); }
inline int64_t GetSubBlockIdx() { return GetBlockIdx() % npu_farm::cores_in_block(); }
inline int64_t GetSubBlockNum() { return npu_farm::cores_in_block(); }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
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
