// Numbers call stacks. Python turns one into a source line only when it needs to show it.

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "core.h"

namespace npu_farm {
namespace {

// Enough to get through the runtime and the headers to the kernel's own line.
constexpr int DEPTH = 14;
constexpr int BUCKETS = 1 << 14;

struct Site {
    const void* returns[DEPTH];
    Site* next;
};

struct Frame {
    const Frame* caller;
    const void* returns_to;
};

Site* buckets[BUCKETS];

}  // namespace

// The number is the site's address. Sites are never freed: a program has only so many.
int64_t call_site() {
    Site site{};
    uint64_t hash = 0;
    const Frame* frame = static_cast<const Frame*>(__builtin_frame_address(0));
    for (int depth = 0; depth < DEPTH && frame < core->entry_frame; ++depth) {
        site.returns[depth] = frame->returns_to;
        hash = (hash + reinterpret_cast<uint64_t>(frame->returns_to)) * 0x9e3779b97f4a7c15;
        if (frame->caller <= frame) break;
        frame = frame->caller;
    }
    Site*& first = buckets[(hash >> 40) % BUCKETS];
    for (Site* known = first; known; known = known->next) {
        if (!std::memcmp(known->returns, site.returns, sizeof site.returns))
            return reinterpret_cast<int64_t>(known);
    }
    site.next = first;
    first = new Site(site);
    return reinterpret_cast<int64_t>(first);
}

}  // namespace npu_farm

// The shared object of one of a site's frames, innermost first, and the call's offset in it. Null after the
// last.
extern "C" __attribute__((visibility("default"))) const char* npu_farm_frame(const npu_farm::Site* site,
                                                                             int depth, int64_t* offset) {
    Dl_info found;
    if (depth >= npu_farm::DEPTH || !dladdr(site->returns[depth], &found)) return nullptr;
    *offset = static_cast<const char*>(site->returns[depth]) - static_cast<const char*>(found.dli_fbase) - 1;
    return found.dli_fname;
}
