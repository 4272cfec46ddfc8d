// The answers that host code gets about the chip.
#include "npu_farm_host/platform.h"

#include <algorithm>

fe::PlatFormInfos& npu_farm::platform() {
    static fe::PlatFormInfos chip;
    return chip;
}

void npu_farm::set_chip(const int64_t* words) {
    fe::PlatFormInfos& chip = platform();
    for (uint32_t* field : {&chip.vector_cores, &chip.cube_cores, &chip.block_bytes, &chip.repeat_bytes,
                            &chip.bias_table_bytes}) {
        *field = static_cast<uint32_t>(*words++);
    }
    std::copy_n(words, static_cast<size_t>(fe::LocalMemType::HBM), chip.memory);
}

namespace fe {

bool PlatFormInfos::GetPlatformRes(const std::string& label,
                                   std::map<std::string, std::string>& values) const {
    const auto bytes = [this](LocalMemType type) {
        return std::to_string(memory[static_cast<size_t>(type)]);
    };
    if (label == "version") {
        values = {{"Short_SoC_version", "Ascend910B"}, {"SoC_version", "Ascend910B2"}, {"NpuArch", "2201"}};
    } else if (label == "SoCInfo") {
        values = {{"ai_core_cnt", std::to_string(cube_cores)},
                  {"cube_core_cnt", std::to_string(cube_cores)},
                  {"vector_core_cnt", std::to_string(vector_cores)},
                  {"l2_size", bytes(LocalMemType::L2)}};
    } else if (label == "AICoreSpec") {
        values = {{"ub_size", bytes(LocalMemType::UB)},         {"l1_size", bytes(LocalMemType::L1)},
                  {"l0_a_size", bytes(LocalMemType::L0_A)},     {"l0_b_size", bytes(LocalMemType::L0_B)},
                  {"l0_c_size", bytes(LocalMemType::L0_C)},     {"bt_size", std::to_string(bias_table_bytes)},
                  {"ubblock_size", std::to_string(block_bytes)}};
    } else if (label == "AICoreintrinsicDtypeMap") {  // tilings tell chips apart by their cube's instructions
        values = {{"Intrinsic_mmad", "s32s8s8,f32f16f16,f32f32f32,f32bf16bf16,s32s4s4"},
                  {"Intrinsic_fix_pipe_l0c2out", "f32,s32,f16,bf16"},
                  {"Intrinsic_data_move_out2l1_nd2nz", "u8,s8,f16,u16,s16,f32,s32,u32"},
                  {"Intrinsic_data_move_l12bt", "f16,f32,s32"}};
    } else {
        return false;
    }
    return true;
}

bool PlatFormInfos::GetPlatformRes(const std::string& label, const std::string& key,
                                   std::string& value) const {
    std::map<std::string, std::string> values;
    if (!GetPlatformRes(label, values) || values.count(key) == 0) return false;
    value = values[key];
    return true;
}

PlatformInfoManager& PlatformInfoManager::Instance() {
    static PlatformInfoManager instance;
    return instance;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& optional) {
    const PlatFormInfos& chip = npu_farm::platform();
    chip.GetPlatformRes("version", "Short_SoC_version", info.str_info.short_soc_version);
    chip.GetPlatformRes("version", "SoC_version", optional.soc_version);
    info.soc_info.ai_core_cnt = chip.cube_cores;
    info.soc_info.vector_core_cnt = chip.vector_cores;
    info.ai_core_spec.ubblock_size = chip.block_bytes;
    chip.GetLocalMemSize(LocalMemType::L2, info.soc_info.l2_size);
    chip.GetLocalMemSize(LocalMemType::UB, info.ai_core_spec.ub_size);
    chip.GetLocalMemSize(LocalMemType::L1, info.ai_core_spec.l1_size);
    return 0;
}

}  // namespace fe
