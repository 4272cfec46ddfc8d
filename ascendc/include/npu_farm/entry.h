// How a function is started: by the farm through ASCENDC_ENTRY, or by host code through <<<...>>>.
#pragma once

#include "npu_farm/runtime.h"

namespace npu_farm {

// The farm does not know a parameter's type, so an argument has each form that it can take.
template <class T>
T parameter(const Argument& argument) {
    if constexpr (std::is_pointer_v<T>) {
        return reinterpret_cast<T>(argument.word);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        return static_cast<T>(argument.word);
    } else if constexpr (std::is_convertible_v<T, float>) {
        return argument.real;
    } else {
        T value;
        read_tiling(&value, reinterpret_cast<const void*>(argument.word), sizeof value);
        return value;
    }
}

// Without arguments it only gives the number of parameters.
template <class Result, class... Parameters>
int64_t enter(Result (*function)(Parameters...), const Argument* arguments) {
    if (arguments) {
        [&]<size_t... index>(std::index_sequence<index...>) {
            function(parameter<std::remove_cvref_t<Parameters>>(arguments[index])...);
        }
        (std::index_sequence_for<Parameters...>{});
    }
    return sizeof...(Parameters);
}

template <class Apply>
struct PendingLaunch {
    int64_t blocks;
    Apply apply;
};

// `kernel<<<blocks, l2, stream>>>(a, b)` is rewritten as `kernel * Launch(blocks, l2, stream)(a, b)`.
class Launch {
public:
    template <class... Ignored>
    explicit Launch(int64_t blocks, const Ignored&...) : blocks_(blocks) {}

    template <class... Args>
    auto operator()(Args... args) const {
        auto apply = [=]<class... Parameters>(void (*kernel)(Parameters...)) { kernel((Parameters)args...); };
        return PendingLaunch<decltype(apply)>{blocks_, apply};
    }

private:
    int64_t blocks_;
};

template <class Apply, class... Parameters>
void operator*(void (*kernel)(Parameters...), const PendingLaunch<Apply>& pending) {
    // Python replaces both functions' addresses for a cube core, which has code of its own.
    struct Closure {
        void (*kernel)(Parameters...);
        Apply apply;

        static void run(const void* copy) {
            const auto* closure = static_cast<const Closure*>(copy);
            closure->apply(closure->kernel);
        }
    } closure{kernel, pending.apply};
    launch(pending.blocks, Closure::run, &closure, sizeof closure);
}

}  // namespace npu_farm

#define ASCENDC_ENTRY(name, ...)                                                                            \
    extern "C" __attribute__((visibility("default"))) int64_t name(const ::npu_farm::Argument* arguments) { \
        return ::npu_farm::enter(&__VA_ARGS__, arguments);                                                  \
    }
