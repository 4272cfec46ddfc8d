// Cores run one after another, so a loop that reads global memory until another core writes it would never
// end. Such a loop only reads, reads the same places in each turn, and goes past the scalar pipe's cache.

#include "core.h"

namespace npu_farm {

void notice_polling(const Row& row, const Cell* cells) {
    constexpr int64_t MOST_EQUAL_TURNS = 5000;
    Polling& polling = core->polling;
    const Op op = static_cast<Op>(row.op);
    const bool copies_in = (op == Op::COPY || op == Op::COPY_PAD) && cells[0].buffer < LOCAL_BUFFERS;
    if (!copies_in && op != Op::GET_VALUE && op != Op::FLUSH_CACHE) {
        if (op <= Op::FIXPIPE) polling = {};
        return;
    }
    const uint64_t place =
        row.length ? cells[copies_in].offset * GLOBAL_BUFFERS + cells[copies_in].buffer : 0;
    polling.digest = (polling.digest + place) * 0x9e3779b97f4a7c15;
    if (op == Op::GET_VALUE && !row.mode) return;

    // As in Brent's search for a cycle, another place is watched after twice as many reads each time.
    ++polling.fresh_reads;
    if (place == polling.watched) {
        polling.equal_turns = polling.digest == polling.last_digest ? polling.equal_turns + 1 : 0;
        polling.last_digest = std::exchange(polling.digest, 0);
    } else if (__builtin_popcountll(polling.fresh_reads) == 1 && !polling.equal_turns) {
        polling.watched = place;
    }
    if (polling.equal_turns > MOST_EQUAL_TURNS && (block_count() > 1 || core->settings->has_both_kinds))
        unsupported("loops that poll for another core");
}

}  // namespace npu_farm
