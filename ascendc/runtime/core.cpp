// Starts and ends a core, and answers what a kernel asks about its launch.

#include "core.h"

#include <cstdarg>
#include <cstdio>

extern "C" void npu_farm_hazard();

namespace npu_farm {

Core* core;

namespace {

[[noreturn]] void end_with(Request request, int64_t number, const char* text) {
    ask(request, number, 0, 0, text);
    __builtin_unreachable();
}

}  // namespace

void ask(Request request, int64_t a, int64_t b, int64_t c, const void* data) {
    using Callback = int64_t (*)(int64_t, int64_t, int64_t, int64_t, int64_t, const void*);
    settle_pointer_store();
    Core* const asking = core;
    const auto callback = reinterpret_cast<Callback>(asking->settings->callback);
    const auto reply = static_cast<Reply>(callback(static_cast<int>(request), call_site(), a, b, c, data));
    if (reply == Reply::GO_ON) {
        core = asking;
        return;
    }
    if (reply == Reply::STOP_AT_FAULT) npu_farm_hazard();
    std::longjmp(asking->exit, 1);  // destructors would only issue more instructions
}

void fail(Fault fault, const char* format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    end_with(Request::FAIL, static_cast<int>(fault), text);
}

void require_field(const char* name, int64_t value, int64_t most) {
    if (value > most)
        fail(Fault::FIELD_OVERFLOW, "%s is %ld, and its field holds at most %ld", name, value, most);
}

void unsupported(const char* name) { end_with(Request::UNSUPPORTED, 0, name); }
void fail_assertion(const char* condition) { end_with(Request::FAIL_ASSERTION, 0, condition); }

bool is_cube_core() { return core->is_cube; }
int64_t core_index() { return core->index; }
int64_t cores_in_block() { return core->is_cube ? 1 : core->settings->vector_ratio; }
int64_t block_count() { return core->settings->blocks; }
uint64_t tiling_key() { return core->settings->tiling_key; }
int64_t elapsed_instructions() { return ++core->instructions; }

// The framework has already moved an operator's workspace past the system's part. A direct launch has not.
uint8_t* user_workspace(uint8_t* workspace) {
    const uint64_t given = core->settings->workspace;
    return given ? reinterpret_cast<uint8_t*>(given) : workspace + SYSTEM_WORKSPACE_BYTES;
}

uint8_t* system_workspace() {
    const uint64_t given = core->settings->workspace;
    return reinterpret_cast<uint8_t*>(given ? given - SYSTEM_WORKSPACE_BYTES : core->system_workspace);
}

void set_system_workspace(uint8_t* workspace) {
    core->system_workspace = reinterpret_cast<uint64_t>(workspace);
}

void launch(int64_t blocks, void (*run)(const void*), const void* closure, size_t bytes) {
    ask(Request::LAUNCH, blocks, reinterpret_cast<int64_t>(run), bytes, closure);
}

}  // namespace npu_farm

#pragma GCC visibility push(default)

// Runs `function(argument)` as one core. If Python stopped it, Python has the reason.
extern "C" void npu_farm_run(const npu_farm::LaunchSettings* settings, int64_t index, bool is_cube,
                             void (*function)(const void*), const void* argument) {
    using namespace npu_farm;
    Core own{};
    own.settings = settings;
    own.index = index;
    own.is_cube = is_cube;
    own.entry_frame = __builtin_frame_address(0);
    if (setjmp(own.exit)) return;
    core = &own;
    if (!settings->auto_sync) issue(Op::SET_AUTO_SYNC, {});
    function(argument);
    collect_pipe_flags();
    settle_pointer_store();
}

// The compiler calls this before an integer division that would kill the process.
extern "C" void __ubsan_handle_divrem_overflow() {
    npu_farm::fail(npu_farm::Fault::ILLEGAL_INSTRUCTION, "the kernel divides an integer by zero");
}

#pragma GCC visibility pop
