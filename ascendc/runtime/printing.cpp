// printf and DumpTensor. They write to standard error, since standard output may carry the farm's report.

#include <cstdio>
#include <cstring>

#include "core.h"

namespace npu_farm {
namespace {

// `flags` is what stands between the percent sign and the conversion, less any size.
void print_one(const char* flags, int length, char conversion, const Printed& value) {
    const bool is_whole = std::strchr("diuxXo", conversion), is_real = std::strchr("feEgG", conversion);
    char format[32];
    std::snprintf(format, sizeof format, "%%%.*s%s%c", length < 20 ? length : 20, flags, is_whole ? "l" : "",
                  conversion);
    if (is_real) {
        std::fprintf(stderr, format, value.real);
    } else if (conversion == 's') {
        std::fprintf(stderr, format, value.text ? value.text : "?");
    } else if (is_whole || conversion == 'c' || conversion == 'p') {
        std::fprintf(stderr, format, value.whole);
    }
}

}  // namespace

void print(const char* format, std::initializer_list<Printed> arguments) {
    const Printed* next = arguments.begin();
    while (*format) {
        const size_t plain = std::strcspn(format, "%");
        std::fwrite(format, 1, plain, stderr);
        format += plain;
        if (!*format++) break;
        const char* flags = format;
        const int length = std::strspn(flags, "-+ #0123456789.");
        format += length + std::strspn(flags + length, "hlzjt");
        if (!*format) break;
        const char conversion = *format++;
        if (conversion == '%') {
            std::fputc('%', stderr);
        } else if (next != arguments.end()) {
            print_one(flags, length, conversion, *next++);
        }
    }
}

// Python looks at the bytes without an instruction, so a dump neither causes a hazard nor hides one.
void dump(const Operand& tensor, uint32_t label, uint32_t count, uint32_t row_length) {
    const Cell cell = cell_of(tensor);
    if (cell.buffer != ELSEWHERE) ask(Request::DUMP, label, count, row_length, &cell);
}

}  // namespace npu_farm
