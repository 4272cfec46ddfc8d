// What only this header of the toolkit brings. Code that does not include it may use these names for itself.
#pragma once

#ifndef __CCE_AICORE__
// Host code only asks for its size.
struct half {
    uint16_t bits;
};

namespace AscendC {
constexpr uint32_t ONE_BLK_SIZE = 32, BLOCK_CUBE = 16;
}  // namespace AscendC
#endif
