// Sorting: runs of 32 elements, and merges of up to four runs.

#include "core.h"

namespace npu_farm {
namespace {

constexpr int64_t RUN = 32, PAIR_BYTES = 8, WAYS = 4;

void merge_lists(const Operand& dst, const Operand* lists, const int64_t* lengths, int count, int64_t repeats,
                 bool stops) {
    Cell cells[3 + WAYS] = {cell_of(dst),
                            cell_of(in_register(MERGED_COUNTS, DType::uint16)),
                            {lengths[0], lengths[1], lengths[2], lengths[3], 0}};
    for (int i = 0; i < count; ++i) cells[3 + i] = cell_of(lists[i]);
    issue_cells(Op::MERGE_SORT, cells, 3 + count, {1, repeats}, stops);
}

// Merges each four runs of `run` elements into one.
void merge_runs(const Operand& dst, const Operand& src, int64_t total, int64_t run) {
    for (int64_t start = 0; start < total; start += WAYS * run) {
        Operand lists[WAYS];
        int64_t lengths[WAYS] = {};
        int count = 0;
        for (int64_t first = start; count < WAYS && first < total; first += run, ++count) {
            lists[count] = moved_by(src, first * PAIR_BYTES);
            lengths[count] = total - first < run ? total - first : run;
        }
        merge_lists(moved_by(dst, start * PAIR_BYTES), lists, lengths, count, 1, false);
    }
}

}  // namespace

void sort(const Operand& dst, const Operand& scores, const Operand& indices, int64_t repeats, bool merges) {
    if (repeats > MOST_REPEATS)
        fail(Fault::FIELD_OVERFLOW, "repeatTime is %ld, and its field holds at most %ld", repeats,
             MOST_REPEATS);
    if (!merges || repeats <= 1) return issue(Op::SORT32, {dst, scores, indices}, {RUN, repeats});
    const int64_t total = repeats * RUN;
    int half = 0;
    order_steps();
    issue(Op::SORT32, {spare(dst.dtype), scores, indices}, {RUN, repeats});
    for (int64_t run = RUN; run < total; run *= WAYS, half = 1 - half) {
        order_steps();
        merge_runs(run * WAYS < total ? spare(dst.dtype, 1 - half) : dst, spare(dst.dtype, half), total, run);
    }
    order_steps();
}

void merge(const Operand& dst, const Operand* lists, const uint16_t* lengths, int valid, int64_t repeats,
           bool stops) {
    if (valid != 1 && valid != 3 && valid != 7 && valid != 15) {
        fail(Fault::ILLEGAL_INSTRUCTION, "MrgSort takes a validBit of 3, 7 or 15, not %d", valid);
    }
    const int count = __builtin_popcount(valid);
    int64_t used[WAYS] = {};
    for (int i = 0; i < count; ++i) used[i] = lengths[i];
    merge_lists(dst, lists, used, count, repeats, stops);
}

void read_merged_counts(uint16_t* counts) {
    await_vector_pipe();
    load(in_register(MERGED_COUNTS, DType::uint16), counts, WAYS * sizeof(uint16_t));
}

void extract(const Operand& scores, const Operand& indices, const Operand& sorted, int64_t count) {
    constexpr uint64_t EVERY_SECOND = 0x5555555555555555, EVERY_FOURTH = 0x1111111111111111;
    const int64_t per_pair = PAIR_BYTES / size_of(scores.dtype);
    order_steps();
    gather_by_bits(scores, sorted, number(per_pair == 2 ? EVERY_SECOND : EVERY_FOURTH), count * per_pair, 1);
    gather_by_bits(indices, viewed_as(sorted, indices.dtype), number(EVERY_SECOND << 1), count * 2, 1);
    order_steps();
}

}  // namespace npu_farm
