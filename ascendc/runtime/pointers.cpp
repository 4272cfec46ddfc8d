// Raw pointers into global memory and UB.
//
// Each tensor, and UB, has a window of addresses that holds nothing. Kernels are compiled as if for
// ThreadSanitizer, so the compiler calls the hooks below before each load and store. For an address in a
// window, a hook has the engine check the access, and puts the bytes where the kernel's own instruction
// expects them.

#include <sys/mman.h>

#include <cstring>

#include "core.h"

namespace npu_farm {
namespace {

constexpr uint64_t PAGE = 1 << 16;

// A store that is checked. The kernel makes it after its hook has returned.
struct {
    void* target;
    const void* source;
    size_t bytes;
} pending;

// The pages that were mapped lately, to spare most calls of the system.
uint64_t mapped[1 << 10];

bool has_bytes[MOST_TENSORS];

void copy_pending() {
    if (pending.bytes) std::memcpy(pending.target, pending.source, pending.bytes);
}

// Null pointers, and addresses in UB that were written as small numbers, would kill the process.
bool is_ours(const void* pointer) {
    const uint64_t address = reinterpret_cast<uint64_t>(pointer);
    if (address < PAGE) fail(Fault::OUT_OF_BOUNDS, "the kernel follows a null pointer");
    return is_in_window(address);
}

void before_load(const void* pointer, size_t bytes) {
    if (!is_ours(pointer) || !bytes) return;
    const uint64_t address = reinterpret_cast<uint64_t>(pointer);
    const auto store = pending;  // for `*a = *b` on structs, both hooks come before the copy
    map_window(address, bytes);
    load({address, Operand::BY_ADDRESS}, const_cast<void*>(pointer), bytes);
    pending = store;
}

void before_store(void* pointer, size_t bytes) {
    if (!is_ours(pointer) || !bytes) return;
    const uint64_t address = reinterpret_cast<uint64_t>(pointer);
    map_window(address, bytes);
    if (!reaches({address, Operand::BY_ADDRESS})) return;
    issue(Op::POINTER_WRITE, {{address, Operand::BY_ADDRESS}}, {static_cast<int64_t>(bytes), 1});
    if (!core->settings->has_values) return;
    std::memcpy(pointer, fetched(), bytes);
    pending = {fetched(), pointer, bytes};
}

}  // namespace

void settle_pointer_store() {
    copy_pending();
    pending.bytes = 0;
}

bool is_constant(uint64_t address) {
    const uint64_t tensor = (address - GM_WINDOWS) / WINDOW_BYTES;
    return tensor < MOST_TENSORS && has_bytes[tensor];
}

void map_window(uint64_t address, size_t bytes) {
    for (uint64_t page = address / PAGE; page <= (address + bytes) / PAGE; ++page) {
        uint64_t& known = mapped[page % 1021];
        if (known == page) continue;
        // Without MAP_FIXED a page that is there already stays, and we get another one that we do not want.
        void* wanted = reinterpret_cast<void*>(page * PAGE);
        void* given = mmap(wanted, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (given != wanted) munmap(given, PAGE);
        known = page;
    }
}

}  // namespace npu_farm

#pragma GCC visibility push(default)
extern "C" {

// Forgets the constants of earlier launches.
void npu_farm_forget_constants() { std::memset(npu_farm::has_bytes, 0, sizeof npu_farm::has_bytes); }

// Zeros follow the bytes, since a kernel may read a larger struct than the host code filled.
void npu_farm_set_constant(uint64_t address, const void* data, size_t bytes) {
    constexpr size_t ZEROS = 8192;
    npu_farm::has_bytes[(address - npu_farm::GM_WINDOWS) / npu_farm::WINDOW_BYTES] = true;
    npu_farm::map_window(address, bytes + ZEROS);
    std::memset(static_cast<char*>(std::memcpy(reinterpret_cast<void*>(address), data, bytes)) + bytes, 0,
                ZEROS);
}

#define NPU_FARM_HOOKS(prefix, bytes)                                                        \
    void prefix##read##bytes(const void* pointer) { npu_farm::before_load(pointer, bytes); } \
    void prefix##write##bytes(void* pointer) { npu_farm::before_store(pointer, bytes); }
#define NPU_FARM_HOOKS_OF(bytes) NPU_FARM_HOOKS(__tsan_, bytes) NPU_FARM_HOOKS(__tsan_unaligned_, bytes)
NPU_FARM_HOOKS_OF(1)
NPU_FARM_HOOKS_OF(2)
NPU_FARM_HOOKS_OF(4)
NPU_FARM_HOOKS_OF(8)
NPU_FARM_HOOKS_OF(16)

void __tsan_read_range(const void* pointer, size_t bytes) { npu_farm::before_load(pointer, bytes); }
void __tsan_write_range(void* pointer, size_t bytes) { npu_farm::before_store(pointer, bytes); }
void __tsan_init() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}

void* __wrap_memmove(void* target, const void* source, size_t bytes) {
    npu_farm::before_load(source, bytes);
    if (npu_farm::is_in_window(reinterpret_cast<uint64_t>(target))) {
        npu_farm::store({reinterpret_cast<uint64_t>(target), npu_farm::Operand::BY_ADDRESS}, source, bytes);
        return target;
    }
    return std::memmove(target, source, bytes);
}

void* __wrap_memset(void* target, int value, size_t bytes) {
    npu_farm::before_store(target, bytes);
    return std::memset(target, value, bytes);
}

// The linker sends the kernel's calls to the first name, and clang 15 and later call the others.
void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memmove(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memset(void*, int, size_t) __attribute__((alias("__wrap_memset")));
}
#pragma GCC visibility pop
