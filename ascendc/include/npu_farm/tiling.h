// How a kernel gets its tiling data and its tiling key.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "npu_farm/runtime.h"

// A kernel that is compiled for one key has a macro of this name, which hides the variable.
#ifndef TILING_KEY_VAR
inline constexpr npu_farm::BuiltIn<npu_farm::tiling_key> TILING_KEY_VAR;
#endif
#define TILING_KEY_IS(key) (TILING_KEY_VAR == static_cast<uint64_t>(key))
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))

// The file that includes the kernel defines AscendcTilingData from the operator's host code. This hides it.
#define REGISTER_TILING_DEFAULT(Struct) using AscendcTilingData [[maybe_unused]] = Struct
#define REGISTER_TILING_FOR_TILINGKEY(expression, Struct)
#define REGISTER_NONE_TILING

#define GET_TILING_DATA_WITH_STRUCT(Struct, name, tiling) \
    Struct name;                                          \
    ::npu_farm::read_tiling(&name, tiling, sizeof name)

#define GET_TILING_DATA(name, tiling) GET_TILING_DATA_WITH_STRUCT(AscendcTilingData, name, tiling)

#define GET_TILING_DATA_MEMBER(Struct, member, name, tiling)  \
    GET_TILING_DATA_WITH_STRUCT(Struct, name##Whole, tiling); \
    auto& name = name##Whole.member

#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, pointer, tiling) \
    GET_TILING_DATA_WITH_STRUCT(Struct, pointer##Copy, tiling);  \
    Struct* pointer = &pointer##Copy

#define COPY_TILING_WITH_STRUCT(Struct, source, pointer) \
    GET_TILING_DATA_PTR_WITH_STRUCT(Struct, pointer, source)

#define COPY_TILING_WITH_ARRAY(Element, count, source, pointer)           \
    Element pointer##Copy[count];                                         \
    ::npu_farm::read_tiling(pointer##Copy, source, sizeof pointer##Copy); \
    Element(*pointer)[count] = &pointer##Copy
