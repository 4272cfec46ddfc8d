// The platform and the matmul tiling, for a source that has host code beside its kernels.
#pragma once

#include "../runtime/matmul_tiling.cpp"
#include "../runtime/platform.cpp"

// Such code gets only the result of a failed tiling.
void npu_farm::log_error(const char*, int, const char*, ...) {}

extern "C" __attribute__((visibility("default"))) void npu_farm_set_chip(const int64_t* words) {
    npu_farm::set_chip(words);
}
