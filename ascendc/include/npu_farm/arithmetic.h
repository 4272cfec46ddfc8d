// Instructions that work lane by lane. Each has a form with a count, and two with a mask and repeats.
#pragma once

#include "npu_farm/masks.h"

namespace npu_farm {

// Every instruction with two tensor sources, as one kind of function.

template <Op op>
void plain(const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b) {
    lanewise(op, lanes, dst, a, b);
}

template <Op op, Finish finish>
void finished(const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b) {
    compound(op, finish, lanes, dst, a, b);
}

inline void add_product(const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b) {
    multiply_add(lanes, dst, a, b, dst);
}

template <bool relu>
void scale_and_add(const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b) {
    multiply_add(lanes, dst, dst, a, b, relu);
}

// The right side of `dst = a + b` or `dst = a < b`.
template <class T>
struct Deferred {
    void write_to(const Operand& dst, uint32_t count) const {
        op == Op::COMPARE ? compare(counted(a.GetSize()), dst, a.place, b.place, mode)
                          : lanewise(op, counted(count), dst, a.place, b.place);
    }

    AscendC::LocalTensor<T> a, b;
    Op op;
    Compare mode;
};

}  // namespace npu_farm

namespace AscendC {

#define NPU_FARM_UNARY_REPEATS(Mask, Name, op)                                                           \
    template <class T, bool isSetMask = true>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, const uint8_t repeatTime, \
              const UnaryRepeatParams& repeatParams) {                                                   \
        npu_farm::lanewise(npu_farm::Op::op, npu_farm::repeated(mask, repeatTime, isSetMask),            \
                           npu_farm::as_dst(dst, repeatParams), npu_farm::as_src(src, repeatParams));    \
    }
#define NPU_FARM_UNARY(Name, op)                                                              \
    template <class T>                                                                        \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count) {   \
        npu_farm::lanewise(npu_farm::Op::op, npu_farm::counted(count), dst.place, src.place); \
    }                                                                                         \
    NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_UNARY_REPEATS, Name, op)

NPU_FARM_UNARY(Abs, ABS)
NPU_FARM_UNARY(Exp, EXP)
NPU_FARM_UNARY(Ln, LN)
NPU_FARM_UNARY(Not, NOT)
NPU_FARM_UNARY(Reciprocal, RECIPROCAL)
NPU_FARM_UNARY(Relu, RELU)
NPU_FARM_UNARY(Rsqrt, RSQRT)
NPU_FARM_UNARY(Sqrt, SQRT)

// The template's parameters come last, since some instructions have a second type: `Source` is T or U.
#define NPU_FARM_BINARY_REPEATS(Mask, Name, issue, Source, ...)                                              \
    template <__VA_ARGS__, bool isSetMask = true>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1,   \
              Mask mask, const uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {                 \
        using namespace npu_farm;                                                                            \
        issue(repeated(mask, repeatTime, isSetMask), as_dst(dst, repeatParams), as_src0(src0, repeatParams), \
              as_src1(src1, repeatParams));                                                                  \
    }
#define NPU_FARM_BINARY_FORMS(Name, issue, Count, Source, ...)                                             \
    template <__VA_ARGS__>                                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1, \
              Count count) {                                                                               \
        using namespace npu_farm;                                                                          \
        issue(counted(count), dst.place, src0.place, src1.place);                                          \
    }                                                                                                      \
    NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_BINARY_REPEATS, Name, issue, Source, __VA_ARGS__)
#define NPU_FARM_BINARY(Name, issue) NPU_FARM_BINARY_FORMS(Name, issue, const int32_t&, T, class T)
#define NPU_FARM_MIXED_BINARY(Name, issue, Count) \
    NPU_FARM_BINARY_FORMS(Name, issue, Count, U, class T, class U)

NPU_FARM_BINARY(Add, plain<Op::ADD>)
NPU_FARM_BINARY(And, plain<Op::AND>)
NPU_FARM_BINARY(Div, plain<Op::DIV>)
NPU_FARM_BINARY(Max, plain<Op::MAX>)
NPU_FARM_BINARY(Min, plain<Op::MIN>)
NPU_FARM_BINARY(Mul, plain<Op::MUL>)
NPU_FARM_BINARY(Or, plain<Op::OR>)
NPU_FARM_BINARY(Sub, plain<Op::SUB>)
NPU_FARM_BINARY(AddRelu, (finished<Op::ADD, Finish::RELU>))
NPU_FARM_BINARY(SubRelu, (finished<Op::SUB, Finish::RELU>))
NPU_FARM_BINARY(FusedMulAdd, scale_and_add<false>)
NPU_FARM_BINARY(FusedMulAddRelu, scale_and_add<true>)
NPU_FARM_BINARY(MulAddRelu, scale_and_add<true>)
NPU_FARM_MIXED_BINARY(MulAddDst, add_product, const int32_t&)
NPU_FARM_MIXED_BINARY(AddDeqRelu, (finished<Op::ADD, Finish::RELU_CAST>), const int32_t&)
NPU_FARM_MIXED_BINARY(AddReluCast, (finished<Op::ADD, Finish::RELU_CAST>), uint32_t)
NPU_FARM_MIXED_BINARY(SubReluCast, (finished<Op::SUB, Finish::RELU_CAST>), uint32_t)
NPU_FARM_MIXED_BINARY(MulCast, (finished<Op::MUL, Finish::CAST>), uint32_t)

#define NPU_FARM_SCALAR_REPEATS(Mask, Name, issue, Source, ...)                                            \
    template <__VA_ARGS__, bool isSetMask = true>                                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src,                                   \
              const npu_farm::Same<Source>& scalarValue, Mask mask, const uint8_t repeatTime,              \
              const UnaryRepeatParams& repeatParams) {                                                     \
        using namespace npu_farm;                                                                          \
        issue(repeated(mask, repeatTime, isSetMask), as_dst(dst, repeatParams), as_src(src, repeatParams), \
              number(scalarValue));                                                                        \
    }
#define NPU_FARM_SCALAR_FORMS(Name, issue, Source, ...)                              \
    template <__VA_ARGS__, bool isSetMask = true>                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src,             \
              const npu_farm::Same<Source>& scalarValue, const int32_t& count) {     \
        using namespace npu_farm;                                                    \
        issue(counted(count, isSetMask), dst.place, src.place, number(scalarValue)); \
    }                                                                                \
    NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_SCALAR_REPEATS, Name, issue, Source, __VA_ARGS__)
// A call may also name the scalar's type, as in Adds<half, half, false>.
#define NPU_FARM_WITH_SCALAR(Name, issue)          \
    NPU_FARM_SCALAR_FORMS(Name, issue, T, class T) \
    NPU_FARM_SCALAR_FORMS(Name, issue, T, class T, class U)

NPU_FARM_WITH_SCALAR(Adds, plain<Op::ADD>)
NPU_FARM_WITH_SCALAR(LeakyRelu, plain<Op::LEAKY_RELU>)
NPU_FARM_WITH_SCALAR(Maxs, plain<Op::MAX>)
NPU_FARM_WITH_SCALAR(Mins, plain<Op::MIN>)
NPU_FARM_WITH_SCALAR(Muls, plain<Op::MUL>)
NPU_FARM_WITH_SCALAR(ShiftLeft, plain<Op::SHIFT_LEFT>)
NPU_FARM_WITH_SCALAR(ShiftRight, plain<Op::SHIFT_RIGHT>)
NPU_FARM_SCALAR_FORMS(Axpy, add_product, U, class T, class U)

#define NPU_FARM_ROUNDED_SHIFT(Mask)                                                                \
    template <class T, bool isSetMask = true>                                                       \
    void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src,                           \
                    const npu_farm::Same<T>& scalarValue, Mask mask, const uint8_t repeatTime,      \
                    const UnaryRepeatParams& repeatParams, bool roundEn) {                          \
        using namespace npu_farm;                                                                   \
        lanewise(Op::SHIFT_RIGHT, repeated(mask, repeatTime, isSetMask), as_dst(dst, repeatParams), \
                 as_src(src, repeatParams), number(scalarValue), roundEn&& std::is_signed_v<T>);    \
    }
NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_ROUNDED_SHIFT)

#define NPU_FARM_TENSOR_OPERATOR(symbol, op, mode)                                                  \
    template <class T>                                                                              \
    npu_farm::Deferred<T> operator symbol(const LocalTensor<T>& src0, const LocalTensor<T>& src1) { \
        return {src0, src1, npu_farm::Op::op, npu_farm::Compare::mode};                             \
    }
NPU_FARM_TENSOR_OPERATOR(+, ADD, EQ)
NPU_FARM_TENSOR_OPERATOR(-, SUB, EQ)
NPU_FARM_TENSOR_OPERATOR(*, MUL, EQ)
NPU_FARM_TENSOR_OPERATOR(/, DIV, EQ)
NPU_FARM_TENSOR_OPERATOR(&, AND, EQ)
NPU_FARM_TENSOR_OPERATOR(|, OR, EQ)
NPU_FARM_TENSOR_OPERATOR(==, COMPARE, EQ)
NPU_FARM_TENSOR_OPERATOR(!=, COMPARE, NE)
NPU_FARM_TENSOR_OPERATOR(<, COMPARE, LT)
NPU_FARM_TENSOR_OPERATOR(<=, COMPARE, LE)
NPU_FARM_TENSOR_OPERATOR(>, COMPARE, GT)
NPU_FARM_TENSOR_OPERATOR(>=, COMPARE, GE)

}  // namespace AscendC
