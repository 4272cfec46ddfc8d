// What host code may ask about the chip. The answers come from the simulated chip's description.
#pragma once

#include <cstdint>
#include <map>
#include <string>

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2102 = 2102,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3003 = 3003,
    DAV_3004 = 3004,
    DAV_3102 = 3102,
    DAV_3113 = 3113,
    DAV_3510 = 3510,
    DAV_5102 = 5102,
    DAV_RESV = 0xFFFF
};

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

struct PlatFormInfos {
    uint32_t vector_cores = 0, cube_cores = 0, block_bytes = 0, repeat_bytes = 0, bias_table_bytes = 0;
    uint64_t memory[static_cast<size_t>(LocalMemType::RESERVED) + 1] = {};

    uint32_t GetCoreNum() const { return vector_cores; }
    uint32_t GetCoreNumByType(const std::string& type) const {
        return type == "VectorCore" ? vector_cores : cube_cores;
    }
    void GetLocalMemSize(LocalMemType type, uint64_t& size) const {
        size = memory[static_cast<size_t>(type)];
    }
    bool GetPlatformRes(const std::string& label, std::map<std::string, std::string>& values) const;
    bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value) const;
    bool GetPlatformResWithLock(const std::string& label, const std::string& key, std::string& value) const {
        return GetPlatformRes(label, key, value);
    }
};

struct OptionalInfo {
    std::string soc_version;
};

struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
    struct {
        uint32_t ai_core_cnt, vector_core_cnt;
        uint64_t l2_size;
    } soc_info;
    struct {
        uint64_t ub_size, l1_size, ubblock_size;
    } ai_core_spec;
};

struct PlatformInfoManager {
    static PlatformInfoManager& Instance();
    uint32_t InitializePlatformInfo() { return 0; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& optional);
};

}  // namespace fe

namespace npu_farm {
fe::PlatFormInfos& platform();
void set_chip(const int64_t* words);  // as `chip_words` in ascendc/host/library.py writes them
// The part of a workspace that belongs to the system, before the operator's own.
constexpr uint32_t kSystemWorkspace = 16 * 1024 * 1024;
}  // namespace npu_farm

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    ASCEND910_55,
    ASCEND910_93,
    AS31XM1,
    ASCEND031,
    ASCEND035,
    ASCEND310,
    ASCEND610,
    ASCEND610LITE,
    BS9SX1A,
    MC61AM21A,
    MC62CM12A,
    KIRINX90,
    KIRIN9030,
    RESERVED_VERSION = 99999
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos*) {}
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return npu_farm::platform().vector_cores; }
    uint32_t GetCoreNumAic() const { return npu_farm::platform().cube_cores; }
    uint32_t GetCoreNumVector() const { return 0; }  // only the 310P has such cores
    uint32_t GetVecRegLen() const { return npu_farm::platform().repeat_bytes; }
    SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
    NpuArch GetCurNpuArch() const { return NpuArch::DAV_2201; }
    uint32_t GetLibApiWorkSpaceSize() const { return npu_farm::kSystemWorkspace; }
    void ReserveLocalMemory(ReservedSize size) { reserved_ = uint64_t{8192} << static_cast<int>(size); }
    void GetCoreMemSize(const CoreMemType& type, uint64_t& size) const {
        auto memory =
            type < CoreMemType::FB ? static_cast<fe::LocalMemType>(type) : fe::LocalMemType::RESERVED;
        npu_farm::platform().GetLocalMemSize(memory, size);
        if (type == CoreMemType::UB) size -= reserved_;
        if (type == CoreMemType::BT) size = npu_farm::platform().bias_table_bytes;
    }
    // In bytes a cycle, for each core.
    void GetCoreMemBw(const CoreMemType& type, uint64_t& rate) const {
        rate = type == CoreMemType::L2 ? 110 : type == CoreMemType::HBM ? 32 : 0;
    }
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
        if (cube_cores == 0 || cube_cores > vector_cores) return slices;
        const uint32_t ratio = vector_cores / cube_cores;
        return (slices + ratio - 1) / ratio;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
        return CalcTschNumBlocks(slices, cube_cores, vector_cores);
    }

private:
    uint64_t reserved_ = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC instance(nullptr);
        return &instance;
    }
};

}  // namespace platform_ascendc
