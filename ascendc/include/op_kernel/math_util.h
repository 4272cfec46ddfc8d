// The integer helpers that CANN's operator libraries share. Projects may have their own, so a kernel asks for
// these.
#pragma once

namespace Ops::Base {

template <class T>
constexpr T FloorDiv(T a, T b) {
    return b ? a / b : a;
}

template <class T>
constexpr T CeilDiv(T a, T b) {
    return b ? (a + b - 1) / b : a;
}

template <class T>
constexpr T FloorAlign(T a, T b) {
    return FloorDiv(a, b) * b;
}

template <class T>
constexpr T CeilAlign(T a, T b) {
    return CeilDiv(a, b) * b;
}

}  // namespace Ops::Base
