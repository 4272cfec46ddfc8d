// The sizes that CANN's operator libraries share. Projects may have their own, so a kernel asks for these.
#pragma once

#include "npu_farm/constants.h"

namespace Ops::Base {

constexpr uint32_t GetUbBlockSize() { return AscendC::ONE_BLK_SIZE; }
constexpr uint32_t GetVRegSize() { return AscendC::ONE_REPEAT_BYTE_SIZE; }

}  // namespace Ops::Base
