// The helpers that host code calls: on types and on shapes.
#include "npu_farm_host.h"

namespace {

struct Named {
    int code;
    const char* name;
    int bits = 0;
};

#define TYPE(name, code, bits) {code, #name, bits},
#define FORMAT(name, code) {code, &#name[sizeof "FORMAT"]},
const Named kTypes[] = {NPU_FARM_DATA_TYPES(TYPE)};
const Named kFormats[] = {NPU_FARM_FORMATS(FORMAT)};

template <size_t count>
Named with_code(const Named (&table)[count], int code) {
    for (const Named& entry : table) {
        if (entry.code == code) return entry;
    }
    return {code, "UNDEFINED"};
}

}  // namespace

namespace ge {

int GetSizeByDataType(DataType type) {
    const int bits = with_code(kTypes, type).bits;
    return bits == 0 ? -1 : bits % 8 == 0 ? bits / 8 : kDataTypeSizeBitOffset + bits;
}

int64_t GetSizeInBytes(int64_t count, DataType type) {
    return (count * with_code(kTypes, type).bits + 7) / 8;
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& length) {
    const int size = GetSizeByDataType(type);
    if (size > 0) length = size;
    return size > 0;
}

std::string TypeUtils::DataTypeToSerialString(DataType type) { return with_code(kTypes, type).name; }
std::string TypeUtils::FormatToSerialString(Format format) { return with_code(kFormats, format).name; }

}  // namespace ge

namespace Ops::Base {

bool IsUnknownShape(const gert::Shape& shape) {
    return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) > 0;
}

void SetUnknownShape(int64_t rank, gert::Shape& shape) {
    shape.SetScalar();
    while (rank-- > 0) shape.AppendDim(ge::UNKNOWN_DIM);
}

const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
    static const gert::Shape one = {1};
    return shape.IsScalar() ? one : shape;
}

std::string ToString(const std::vector<int64_t>& dims) {
    std::string text;
    for (int64_t extent : dims) text += (text.empty() ? "" : ", ") + std::to_string(extent);
    return "[" + text + "]";
}

std::string ToString(const gert::Shape& shape) {
    return ToString(std::vector<int64_t>(&shape[0], &shape[0] + shape.GetDimNum()));
}

bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result) {
    if (first->GetDimNum() < second->GetDimNum()) std::swap(first, second);
    gert::Shape joined = *first;
    const size_t leading = first->GetDimNum() - second->GetDimNum();
    for (size_t axis = 0; axis < second->GetDimNum(); ++axis) {
        int64_t& extent = joined[leading + axis];
        const int64_t other = (*second)[axis];
        if (extent == 1) extent = other;
        if (other != 1 && other != extent) return false;
    }
    *result = joined;
    return true;
}

bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
    gert::Shape joined;
    for (const gert::Shape* shape : shapes) {
        if (!BroadcastShape(&joined, shape, &joined)) return false;
    }
    *result = joined;
    return true;
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
    std::vector<const gert::Shape*> shapes;
    for (size_t index = 0; index < inputs; ++index) shapes.push_back(context->GetInputShape(index));
    for (size_t index = 0; index < context->GetOutputsNum(); ++index) {
        if (!BroadcastShape(shapes, context->GetOutputShape(index))) return ge::GRAPH_FAILED;
    }
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
    return InferShape4Broadcast(context, context->GetInputsNum());
}

ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
    return InferShape4Broadcast(context, 1);
}

}  // namespace Ops::Base

namespace tuningtiling {
class TuningTilingDef;
}

// CANN's bank of tuned tilings is empty here, so a tiling that asks it goes on to compute its own.
namespace RuntimeKb {
uint32_t QueryBank(const void*, size_t, const std::string&, const std::string&, uint32_t,
                   std::shared_ptr<tuningtiling::TuningTilingDef>&) {
    return 1;
}
}  // namespace RuntimeKb
