// The bounds-checked C functions of securec.h.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>

using errno_t = int;
#define EOK 0

inline errno_t memset_s(void* target, size_t capacity, int value, size_t count) {
    if (target == nullptr || count > capacity) return ERANGE;
    std::memset(target, value, count);
    return EOK;
}

inline errno_t memmove_s(void* target, size_t capacity, const void* source, size_t count) {
    if (target == nullptr || source == nullptr || count > capacity) return ERANGE;
    std::memmove(target, source, count);
    return EOK;
}

inline errno_t memcpy_s(void* target, size_t capacity, const void* source, size_t count) {
    return memmove_s(target, capacity, source, count);
}

inline errno_t strcpy_s(char* target, size_t capacity, const char* source) {
    return memmove_s(target, capacity, source, std::strlen(source) + 1);
}

inline errno_t strcat_s(char* target, size_t capacity, const char* source) {
    const size_t used = std::strlen(target);
    return strcpy_s(target + used, capacity - used, source);
}

#define sprintf_s std::snprintf
#define vsnprintf_s(target, capacity, count, ...) std::vsnprintf(target, capacity, __VA_ARGS__)
#define snprintf_s(target, capacity, count, ...) std::snprintf(target, capacity, __VA_ARGS__)
