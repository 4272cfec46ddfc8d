// Ascend C's own small standard library.
#pragma once

#include "npu_farm/scalars.h"

namespace AscendC {

namespace Std {
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_volatile, std::add_volatile_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_pointer, std::add_pointer_t;
using std::add_rvalue_reference, std::add_rvalue_reference_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::decay, std::decay_t, std::declval, std::forward, std::move;
using std::index_sequence, std::make_index_sequence;
using std::is_array, std::is_array_v, std::is_base_of, std::is_base_of_v, std::is_const, std::is_const_v;
using std::is_convertible, std::is_convertible_v, std::is_integral, std::is_integral_v;
using std::is_pointer, std::is_pointer_v, std::is_reference, std::is_reference_v;
using std::is_same, std::is_same_v, std::is_void, std::is_void_v;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_cvref;
using std::remove_cvref_t, std::remove_pointer, std::remove_pointer_t, std::remove_reference;
using std::remove_reference_t, std::remove_volatile, std::remove_volatile_t;

template <size_t value>
using Int = integral_constant<size_t, value>;

template <class T, class... Others>
inline constexpr bool is_one_of_v = (is_same_v<T, Others> || ...);
template <class T, class... Others>
struct is_one_of : bool_constant<is_one_of_v<T, Others...>> {};

template <class T>
inline constexpr bool is_floating_point_v = is_one_of_v<remove_cv_t<T>, half, bfloat16_t, float, double>;
template <class T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};

template <class T, class U>
constexpr auto max(const T& src0, const U& src1) {
    return src0 > src1 ? src0 : src1;
}

template <class T, class U>
constexpr auto min(const T& src0, const U& src1) {
    return src0 < src1 ? src0 : src1;
}

template <class... Types>
struct tuple {};

template <class First, class... Rest>
struct tuple<First, Rest...> {
    constexpr tuple() = default;
    constexpr tuple(const First& value, const Rest&... others) : first(value), rest(others...) {}

    First first{};
    tuple<Rest...> rest;
};

template <class... Types>
constexpr tuple<decay_t<Types>...> make_tuple(Types&&... values) {
    return {values...};
}

template <size_t index, class Tuple>
constexpr auto& get(Tuple&& values) requires requires {
    values.rest;
}
{
    if constexpr (index == 0) {
        return values.first;
    } else {
        return get<index - 1>(values.rest);
    }
}
}  // namespace Std

template <class T, T value>
using IntegralConstant = std::integral_constant<T, value>;
using TrueType = std::true_type;
using FalseType = std::false_type;

template <class T, class U>
struct IsSameType : std::is_same<T, U> {};

template <bool condition, class If, class Else>
struct Conditional : std::conditional<condition, If, Else> {};

template <class T, class... Types>
constexpr bool SupportType() {
    return Std::is_one_of_v<T, Types...>;
}

template <class... Types>
struct Tuple {};

template <class T>
using PrimT = T;

}  // namespace AscendC
