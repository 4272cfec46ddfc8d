// Logging and checks. Errors are kept: they are the reason that the farm gives for a refused call.
#pragma once

#include <sstream>
#include <string>

enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR, DLOG_NULL };
enum { DLOG_TYPE_DEBUG, OP = 63 };

namespace npu_farm {

void log_error(const char* file, int line, const char* format, ...);

template <typename T>
const T& printable(const T& value) {
    return value;
}
inline const char* printable(const std::string& text) { return text.c_str(); }

template <typename Format, typename... Values>
void log_formatted(const char* file, int line, const Format& format, const Values&... values) {
    log_error(file, line, printable(format), printable(values)...);
}

template <typename... Parts>
void log_invalid(const char* file, int line, const char* what, const Parts&... parts) {
    std::ostringstream text;
    ((text << ": " << parts), ...);
    log_error(file, line, "invalid %s%s", what, text.str().c_str());
}

}  // namespace npu_farm

// Projects that have logging macros of their own build them on these.
inline int CheckLogLevel(int /*module*/, int level) { return level >= DLOG_ERROR; }
inline int AlogCheckDebugLevel(int module, int level) { return CheckLogLevel(module, level); }
#define NPU_FARM_LOG(...) npu_farm::log_formatted(__FILE__, __LINE__, __VA_ARGS__)
#define DlogRecord(module, level, ...) ((level) >= DLOG_ERROR ? NPU_FARM_LOG(__VA_ARGS__) : void())
#define AlogRecord(module, type, level, ...) DlogRecord(module, level, __VA_ARGS__)
#define dlog_error(module, ...) NPU_FARM_LOG(__VA_ARGS__)
#define REPORT_INNER_ERR_MSG(...) ((void)0)
#define REPORT_INNER_ERROR(...) ((void)0)
#define REPORT_CALL_ERROR(...) ((void)0)
#define REPORT_PREDEFINED_ERR_MSG(...) ((void)0)

#define OP_LOGD(...) ((void)0)
#define OP_LOGI(...) ((void)0)
#define OP_LOGW(...) ((void)0)
#define OP_EVENT(...) ((void)0)
#define OP_LOGE(op, ...) NPU_FARM_LOG(__VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(op, ...) NPU_FARM_LOG(__VA_ARGS__)
#define D_OP_LOGD OP_LOGD
#define D_OP_LOGI OP_LOGI
#define D_OP_LOGW OP_LOGW
#define D_OP_LOGE OP_LOGE
#define OpLogSub(module, level, op, ...) DlogRecord(module, level, __VA_ARGS__)

#define OP_CHECK_IF(condition, log, action) \
    do {                                    \
        if (condition) {                    \
            log;                            \
            action;                         \
        }                                   \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, NPU_FARM_LOG("%s is null", #pointer), return ge::GRAPH_FAILED)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define NPU_FARM_INVALID(what, ...) npu_farm::log_invalid(__FILE__, __LINE__, what, __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(op, ...) NPU_FARM_INVALID("argument", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(op, ...) NPU_FARM_INVALID("configuration", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(op, ...) NPU_FARM_INVALID("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(op, ...) NPU_FARM_INVALID("strides", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(op, ...) NPU_FARM_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_FORMAT(op, ...) NPU_FARM_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_FOR_INVALID_SHAPE(op, ...) NPU_FARM_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPEDIM(op, ...) NPU_FARM_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON OP_LOGE_FOR_INVALID_SHAPEDIM
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON OP_LOGE_FOR_INVALID_SHAPEDIM
#define OP_LOGE_FOR_INVALID_SHAPESIZE(op, ...) NPU_FARM_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON OP_LOGE_FOR_INVALID_SHAPESIZE
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPESIZE
#define OP_LOGE_FOR_INVALID_TENSORNUM(op, ...) NPU_FARM_INVALID("count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM_WITH_REASON OP_LOGE_FOR_INVALID_TENSORNUM
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON OP_LOGE_FOR_INVALID_TENSORNUM
#define OP_LOGE_FOR_INVALID_VALUE(op, ...) NPU_FARM_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_ATTR OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_ATTR_SIZE OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_WITH_INVALID_INPUT OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE OP_LOGE_FOR_INVALID_SHAPE
