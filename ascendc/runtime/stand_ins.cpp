// Numbers for a kernel that reads reals while it is only timed. See ascendc/stand_ins.py.

#include <cstring>

#include "core.h"

namespace npu_farm {
namespace {

uint64_t stand_in_state;  // 0 if there are none
int64_t stand_ins_taken;

template <class T>
void write_as(void* value, float number) {
    const T rounded = static_cast<T>(number);
    std::memcpy(value, &rounded, sizeof rounded);
}

}  // namespace

// Of either sign, and from 2^-8 to 2^8 in size.
bool stand_in(DType dtype, void* value, size_t bytes) {
    if (!stand_in_state || !is_real(dtype) || dtype == DType::float64 ||
        static_cast<int64_t>(bytes) != size_of(dtype))
        return false;
    ++stand_ins_taken;
    stand_in_state = stand_in_state * 6364136223846793005 + 1442695040888963407;
    const float size = (256 + (stand_in_state >> 40) % 256) * (1 << (stand_in_state >> 48) % 16) / 65536.0f;
    const float number = stand_in_state >> 63 ? -size : size;
    if (dtype == DType::float32) write_as<float>(value, number);
    if (dtype == DType::float16) write_as<::half>(value, number);
    if (dtype == DType::bfloat16) write_as<::bfloat16_t>(value, number);
    return true;
}

}  // namespace npu_farm

// Starts a series of stand-ins, or with 0 ends them. Gives how many of the last series were taken.
extern "C" __attribute__((visibility("default"))) int64_t npu_farm_use_stand_ins(int64_t seed) {
    npu_farm::stand_in_state = seed;
    return std::exchange(npu_farm::stand_ins_taken, 0);
}
