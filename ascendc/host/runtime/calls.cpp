// Runs an operator's tiling or shape inference on a call. ascendc/host/library.py writes the requests.
#include <cstdarg>

#include "json.h"
#include "npu_farm_host.h"

namespace npu_farm {
namespace {

constexpr size_t kTilingCapacity = 128 * 1024;
constexpr size_t kMostWorkspaces = 16;

std::string first_error;
std::map<const void*, std::pair<void*, size_t>>& tiling_buffers() {
    static std::map<const void*, std::pair<void*, size_t>> buffers;
    return buffers;
}

// A request is a row of 64-bit words. A float is a double, and text has a word for each byte.
class Request {
public:
    explicit Request(const int64_t* words) : next_(words) {
        call.op = text();
        read_operands(call.inputs);
        read_operands(call.outputs);
        for (int64_t left = word(); left > 0; --left) call.attrs.values.push_back(attribute());
        call.workspaces.reserve(kMostWorkspaces);
        first_error.clear();
    }
    Call call;

private:
    int64_t word() { return *next_++; }

    std::string text() {
        const int64_t length = word();
        next_ += length;
        return std::string(next_ - length, next_);
    }

    void read_operands(Operands& operands) {
        for (int64_t parameters = word(); parameters > 0; --parameters) {
            const size_t count = word();
            operands.parameters.push_back({operands.tensors.size(), count});
            for (size_t member = 0; member < count; ++member) {
                gert::Tensor& tensor = operands.tensors.emplace_back();
                tensor.dtype = static_cast<ge::DataType>(word());
                tensor.format.format = static_cast<ge::Format>(word());
                tensor.values = reinterpret_cast<const void*>(word());
                for (int64_t rank = word(); rank > 0; --rank)
                    tensor.shape.MutableOriginShape().AppendDim(word());
                gert::Shape& stored = tensor.shape.MutableStorageShape();
                for (int64_t rank = word(); rank > 0; --rank) stored.AppendDim(word());
                if (stored.GetDimNum() == 0) stored = tensor.GetOriginShape();
            }
        }
    }

    template <typename T>
    gert::ContinuousVector list() {
        gert::ContinuousVector items;
        items.size = word();
        items.storage.resize(items.size + 1);
        for (size_t index = 0; index < items.size; ++index) {
            T item = static_cast<T>(*next_);
            if constexpr (std::is_floating_point_v<T>)
                item = static_cast<T>(*reinterpret_cast<const double*>(next_));
            std::memcpy(static_cast<T*>(items.MutableData()) + index, &item, sizeof item);
            ++next_;
        }
        return items;
    }

    // Its kind, then its items; a single value is a list of one.
    const void* attribute() {
        const std::string kind = text();
        if (kind == "list_list_int") {
            auto& table = tables_.emplace_back();
            for (int64_t rows = word(); rows > 0; --rows) table.rows.push_back(list<int64_t>());
            return &table;
        }
        const bool is_list = kind.rfind("list_", 0) == 0;
        const std::string item = is_list ? kind.substr(std::strlen("list_")) : kind;
        lists_.push_back(item == "int" ? list<int64_t>() : item == "float" ? list<float>() : list<char>());
        return is_list ? &lists_.back() : lists_.back().GetData();
    }

    const int64_t* next_;
    std::list<gert::ContinuousVector> lists_;
    std::list<gert::ContinuousVectorVector> tables_;
};

// Thrown in place of a function that was declared and that no compiled file defines.
struct MissingFunction {};
bool has_loaded = false;

template <typename Work>
const char* answer_to(const int64_t* words, Work work) {
    static std::string answer;
    has_loaded = true;
    Request request(words);
    JsonObject reply;
    try {
        if (work(request.call, implementation_of(request.call.op), reply) != ge::GRAPH_SUCCESS) {
            reply.add("refused", first_error);
        }
    } catch (const MissingFunction&) {
        reply.add("missing", true);
    } catch (const std::exception& error) {
        reply.add("exception", error.what());
    }
    answer = reply.json().text;
    return answer.c_str();
}

std::map<std::string, void*> compile_infos;  // made once for each operator and chip

ge::graphStatus prepare_compile_info(Call& call, const Implementation& implementation) {
    void*& kept = compile_infos[call.op];
    call.compile_info = kept;
    if (kept != nullptr || implementation.parse == nullptr) return ge::GRAPH_SUCCESS;
    call.compile_info = implementation.new_compile_info();
    gert::TilingParseContext context(&call);
    const ge::graphStatus status = implementation.parse(&context);
    if (status == ge::GRAPH_SUCCESS) kept = call.compile_info;
    return status;
}

ge::graphStatus tile(Call& call, const Implementation& implementation, JsonObject& reply) {
    alignas(64) static char buffer[kTilingCapacity];
    std::memset(buffer, 0, sizeof buffer);
    call.tiling = {buffer, sizeof buffer, 0};
    gert::TilingContext context(&call);
    ge::graphStatus status = prepare_compile_info(call, implementation);
    if (status == ge::GRAPH_SUCCESS) status = implementation.tiling(&context);
    while (!tiling_buffers().empty()) finish_tiling(tiling_buffers().begin()->first);
    reply.add("key", call.tiling_key)
        .add("blocks", call.blocks)
        .add("workspace", std::accumulate(call.workspaces.begin(), call.workspaces.end(), size_t{0}))
        .add("clears_outputs", call.clears_outputs)
        .add("address", reinterpret_cast<uintptr_t>(buffer))
        .add("size", std::min(call.tiling.size, sizeof buffer));
    return status;
}

ge::graphStatus infer_shapes(Call& call, const Implementation& implementation, JsonObject& reply) {
    gert::InferShapeContext context(&call);
    const ge::graphStatus status = implementation.infer_shape(&context);
    std::vector<std::vector<int64_t>> shapes;
    for (const auto& tensor : call.outputs.tensors) {
        const gert::Shape& shape = tensor.GetOriginShape();
        shapes.emplace_back(&shape[0], &shape[0] + std::min(shape.GetDimNum(), gert::Shape::kMaxDimNum));
    }
    reply.add("shapes", shapes);
    return status;
}

}  // namespace

extern "C" {

const char* npu_farm_tile(const int64_t* words) { return answer_to(words, tile); }
const char* npu_farm_infer_shapes(const int64_t* words) { return answer_to(words, infer_shapes); }
// While the library loads, such a function only registers something with a part of the toolkit that is not
// here.
int64_t npu_farm_missing_function() {
    if (has_loaded) throw MissingFunction();
    return 0;
}

// Static objects are never destroyed: one that two of a project's sources define would be destroyed twice.
int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

void npu_farm_set_chip(const int64_t* words) {
    set_chip(words);
    compile_infos.clear();
}
}

void log_error(const char* file, int line, const char* format, ...) {
    if (!first_error.empty()) return;  // later ones only repeat that the call failed
    char text[400];
    va_list values;
    va_start(values, format);
    std::vsnprintf(text, sizeof text, format, values);
    va_end(values);
    first_error = std::string(text) + " (" + file + ":" + std::to_string(line) + ")";
}

void keep_tiling_in(void* buffer, const void* fields, size_t size) {
    tiling_buffers()[fields] = {buffer, size};
}

void finish_tiling(const void* fields) {
    if (auto kept = tiling_buffers().extract(fields))
        std::memmove(kept.mapped().first, fields, kept.mapped().second);
}

gert::Tensor* Operands::at(size_t index) { return index < tensors.size() ? &tensors[index] : nullptr; }

gert::Tensor* Operands::of(size_t parameter, size_t member) {
    const auto* found = instances(parameter);
    return found != nullptr && member < found->count ? at(found->start + member) : nullptr;
}

const gert::AnchorInstanceInfo* Operands::instances(size_t parameter) const {
    return parameter < parameters.size() ? &parameters[parameter] : nullptr;
}

}  // namespace npu_farm

size_t* gert::TilingContext::GetWorkspaceSizes(size_t count) const {
    if (count > npu_farm::kMostWorkspaces) return nullptr;
    call_->workspaces.resize(count);
    return call_->workspaces.data();
}
