// The mask, and vector instructions that work lane by lane.

#include "core.h"

namespace npu_farm {
namespace {

constexpr uint64_t ALL_LANES = ~uint64_t{0};

uint64_t leading_bits(int64_t count) {
    return count <= 0 ? 0 : count >= 64 ? ALL_LANES : ~(ALL_LANES << count);
}

int64_t widest(const Operand& a, const Operand& b) {
    return size_of(size_of(a.dtype) > size_of(b.dtype) ? a.dtype : b.dtype);
}

Span span_of(const Lanes& lanes, const Operand& dst, const Operand& src) {
    return select_lanes(lanes, widest(dst, src));
}

// A step's result in the spare buffer. Each repeat has its own eight blocks there, whatever the type.
Operand temporary(DType dtype, Span span, int half = 0) {
    Operand x = spare(dtype, half);
    if (span.width == MASKED) x.repeat_stride = REPEAT_BYTES / BLOCK;
    return x;
}

void relu(Span span, const Operand& x) {
    order_steps();
    is_real(x.dtype) ? issue(Op::RELU, {x, x}, span)
                     : issue(Op::MAX, {x, x, viewed_as(number(0), x.dtype)}, span);
}

// The chip lacks CAST_NONE where it would have to choose how to round, and any other mode where nothing
// rounds.
void require_mode(DType to, DType from, int mode) {
    const bool is_exact = is_real(to) == is_real(from) ? !is_real(to) || size_of(to) > size_of(from)
                                                       : is_real(to) && size_of(to) > size_of(from);
    const bool must_round = is_real(from)
                                ? (is_real(to) ? to == from || to == DType::bfloat16 : size_of(to) > 1)
                                : from == DType::int64;
    if (is_exact ? mode != UNROUNDED : mode == UNROUNDED && must_round) {
        fail(Fault::ILLEGAL_INSTRUCTION, "Cast from %s to %s takes %s", DTYPE_NAMES[static_cast<int>(from)],
             DTYPE_NAMES[static_cast<int>(to)],
             is_exact ? "only CAST_NONE" : "a mode that rounds, not CAST_NONE");
    }
}

void convert(Span span, const Operand& dst, const Operand& src, int mode) {
    if (dst.dtype == DType::float16 && src.dtype == DType::int32) {
        if (!core->has_scale)
            fail(Fault::ILLEGAL_INSTRUCTION, "Cast from int32 to float16 needs SetDeqScale first");
        const Operand scaled = temporary(DType::float32, span, 1);
        order_steps();
        issue(Op::CAST, {scaled, src}, span);
        order_steps();
        issue(Op::MUL, {scaled, scaled, number(core->scale)}, span);
        order_steps();
        return issue(Op::CAST, {dst, scaled}, span);
    }
    // Casts between integers saturate, and the engine's wrap unless it is told.
    const bool saturated = core->saturates;
    set_saturation(saturated || !(is_real(dst.dtype) || is_real(src.dtype)));
    issue(Op::CAST, {dst, src}, span, mode == UNROUNDED ? static_cast<int>(RoundMode::RINT) : mode);
    set_saturation(saturated);
}

Operand widened(Span span, const Operand& x, int half) {
    if (!is_tensor(x)) {
        ::half value;
        __builtin_memcpy(static_cast<void*>(&value), &x.address, sizeof value);
        return number<float>(value);
    }
    const Operand wide = temporary(DType::float32, span, half);
    order_steps();
    issue(Op::CAST, {wide, x}, span);
    order_steps();
    return wide;
}

}  // namespace

Lanes counted(int64_t count, bool sets_mask) {
    return {sets_mask ? Lanes::COUNTED : Lanes::AS_SET, count, nullptr, 1};
}

Lanes repeated(uint64_t mask, int64_t repeats, bool sets_mask) {
    return {sets_mask ? Lanes::LEADING : Lanes::AS_SET, static_cast<int32_t>(mask), nullptr, repeats};
}

Lanes repeated(const uint64_t* mask, int64_t repeats, bool sets_mask) {
    return {sets_mask ? Lanes::BITS : Lanes::AS_SET, 0, mask, repeats};
}

void set_counter_mode(bool on) {
    if (std::exchange(core->counts, on) != on) issue(Op::SET_COUNTER_MODE, {}, {0, 0}, on);
}

void set_mask(uint64_t high, uint64_t low) {
    core->is_masked = (high & low) != ALL_LANES;
    core->count = low;
    issue(Op::SET_MASK, {}, {static_cast<int64_t>(low), static_cast<int64_t>(high)});
}

void set_leading_mask(int64_t count) {
    core->counts ? set_mask(0, count) : set_mask(leading_bits(count - 64), leading_bits(count));
}

Span select_lanes(const Lanes& lanes, int64_t element_bytes) {
    switch (lanes.kind) {
        case Lanes::COUNTED:  // it leaves the mask at its default
            set_counter_mode(false);
            if (core->is_masked) set_mask(ALL_LANES, ALL_LANES);
            return {lanes.count, 1};
        case Lanes::LEADING:
            set_leading_mask(lanes.count);
            break;
        case Lanes::BITS:
            set_mask(element_bytes > 2 ? 0 : lanes.bits[1], lanes.bits[0]);
            break;
        case Lanes::AS_SET:
            break;
    }
    return {MASKED, core->counts ? 1 : lanes.repeats};
}

void lanewise(Op op, const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b, int mode) {
    const bool takes_bits = op == Op::AND || op == Op::OR || op == Op::NOT;
    const DType dtype = takes_bits && is_real(dst.dtype) ? signed_dtype(size_of(dst.dtype)) : dst.dtype;
    const Span span = span_of(lanes, dst, a);
    if (op == Op::MOVE || op == Op::NOT || (op >= Op::ABS && op <= Op::RECIPROCAL && op != Op::LEAKY_RELU)) {
        return issue(op, {viewed_as(dst, dtype), viewed_as(a, dtype)}, span);
    }
    issue(op, {viewed_as(dst, dtype), viewed_as(a, dtype), viewed_as(b, dtype)}, span, mode);
}

// Unlike other instructions, in counter mode it takes the count in each of its repeats.
void copy_repeats(const Lanes& lanes, const Operand& dst, const Operand& src) {
    const Span span = span_of(lanes, dst, src);
    issue(Op::MOVE, {dst, src}, core->counts ? Span{core->count, lanes.repeats} : span);
}

void multiply_add(const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b,
                  const Operand& c, bool then_relu) {
    const Span span = span_of(lanes, dst, a);
    if (dst.dtype == DType::float32 && a.dtype == DType::float16) {
        const Operand wide_a = widened(span, a, 0);
        issue(Op::MUL_ADD, {dst, wide_a, widened(span, b, 1), c}, span);
    } else {
        issue(Op::MUL_ADD, {dst, a, b, c}, span);
    }
    if (then_relu) relu(span, dst);
}

void compound(Op op, Finish finish, const Lanes& lanes, const Operand& dst, const Operand& a,
              const Operand& b) {
    const Span span = span_of(lanes, dst, a);
    Operand result = finish == Finish::RELU ? dst : temporary(a.dtype, span);
    if (finish != Finish::RELU) order_steps();
    issue(op, {result, a, b}, span);
    if (finish != Finish::CAST) relu(span, result);
    if (finish == Finish::RELU) return;
    order_steps();
    if (result.dtype == DType::int16) {  // the engine reaches int8 only from half
        convert(span, temporary(DType::float16, span, 1), result, UNROUNDED);
        result = temporary(DType::float16, span, 1);
        order_steps();
    }
    convert(span, dst, result, UNROUNDED);
}

void cast(const Lanes& lanes, const Operand& dst, const Operand& src, int mode) {
    const Span span = span_of(lanes, dst, src);
    const bool dequantises = dst.dtype == DType::float16 && src.dtype == DType::int32;
    if (span.width && span.rows && !dequantises) require_mode(dst.dtype, src.dtype, mode);
    convert(span, dst, src, mode);
}

void cast_int4(const Lanes& lanes, const Operand& dst, const Operand& src, int mode) {
    Span span = span_of(lanes, dst, src);
    if (lanes.kind == Lanes::LEADING && !core->counts) span.width = lanes.count;
    if (span.width == MASKED) unsupported("Cast of int4 under a mask of bits");
    issue(Op::CAST_INT4, {dst, src}, span, mode == UNROUNDED ? static_cast<int>(RoundMode::RINT) : mode);
}

void set_dequantisation_scale(float scale) {
    core->has_scale = true;
    core->scale = scale;
}

// A comparison takes whole repeats: it ignores the mask, and leaves out the tail of a count.
void compare(const Lanes& lanes, const Operand& bits, const Operand& a, const Operand& b, Compare mode) {
    const int64_t per_repeat = REPEAT_BYTES / size_of(a.dtype);
    const Span span = span_of(lanes, a, a);
    const Operand target =
        viewed_as(is_tensor(bits) ? bits : in_register(COMPARE_BITS, bits.dtype), DType::uint8);
    if (lanes.kind == Lanes::COUNTED) {
        return issue(Op::COMPARE, {target, a, b}, {span.width / per_repeat * per_repeat, 1},
                     static_cast<int>(mode));
    }
    if (core->counts) return issue(Op::COMPARE, {target, a, b}, span, static_cast<int>(mode));
    Cell cells[] = {cell_of(target), cell_of(a), cell_of(b)};
    cells[0].pitch = per_repeat / 8;
    issue_cells(Op::COMPARE, cells, 3, {per_repeat, span.rows}, static_cast<int>(mode));
}

// An absent operand comes from the compare register: the scalar, the bits, or the address of the bits.
void select(const Lanes& lanes, const Operand& dst, const Operand& given_bits, const Operand& a,
            const Operand& given_b, Selection selection) {
    Operand bits = given_bits, b = given_b;
    if (b.buffer == Operand::ABSENT) {
        b = {0, Operand::NUMBER, dst.dtype};
        load(in_register(COMPARE_BITS, dst.dtype), &b.address, size_of(dst.dtype));
    }
    if (bits.buffer == Operand::ABSENT) {
        bits = in_register(COMPARE_BITS, DType::uint8);
        if (selection == Selection::TENSORS) {
            uint32_t address;
            load(bits, &address, sizeof address);
            bits = {ub_pointer(address), Operand::BY_ADDRESS};
        }
    }
    bits.dtype = DType::uint8;
    if (selection == Selection::SAME_BITS) bits.repeat_stride = 0;
    if (selection != Selection::SAME_BITS || lanes.kind != Lanes::COUNTED) {
        return issue(Op::SELECT, {dst, a, b, bits}, span_of(lanes, dst, dst));
    }
    // Each repeat uses the same bits, so the count is whole repeats and then a tail.
    const int64_t per_repeat = REPEAT_BYTES / size_of(dst.dtype), count = span_of(lanes, dst, dst).width;
    const int64_t tail = count / per_repeat * REPEAT_BYTES;
    issue(Op::SELECT, {dst, a, b, bits}, {per_repeat, count / per_repeat});
    issue(Op::SELECT, {moved_by(dst, tail), moved_by(a, tail), moved_by(b, tail), bits},
          {count % per_repeat, 1});
}

void set_compare_register(const Operand& src) {
    issue(Op::MOVE, {in_register(COMPARE_BITS, DType::int16), viewed_as(src, DType::int16)}, {8, 1});
}

void get_compare_register(const Operand& dst) {
    order_steps();
    issue(Op::MOVE, {viewed_as(dst, DType::int16), in_register(COMPARE_BITS, DType::int16)}, {8, 1});
}

}  // namespace npu_farm
