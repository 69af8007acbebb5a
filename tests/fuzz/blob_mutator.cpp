// Changes a blob's program as a structure, then mends its shapes and memory, so that odd values
// reach the kernels instead of ending at the loader's first check.
#include "runtime/format/fields.h"
#include "runtime/program.h"
#include "tests/fuzz/blob_file.h"
#include "tests/fuzz/mutation.h"

namespace knap::test {
namespace {

constexpr int64_t kMaxConstantBytes = 1 << 15;

TensorType type_of(const fb::TensorT& tensor) {
  const TensorType type{tensor.type, tensor.shape, tensor.lanes};
  check_type(type);
  return type;
}

void pack(const fb::ModelT& model, flatbuffers::FlatBufferBuilder& builder) {
  fb::FinishModelBuffer(builder, fb::Model::Pack(builder, &model));
}

class Mutator {
 public:
  Mutator(Container container, Random& random)
      : model_(std::move(container.model)),
        constants_(container.constants.begin(), container.constants.end()),
        random_(random) {
    require(model_.plans.size() == 1 && !plan().steps.empty() && !plan().tensors.empty(),
            "nothing to change");
    for (const auto& step : plan().steps) require(step->op.value != nullptr, "cannot be packed");
  }

  void mutate() {
    if (plan().steps.size() > 1 && random_.one_in(2)) keep_one_step();
    const fb::StepT& step = *any_of(plan().steps, random_);
    if (step.npu != nullptr && random_.one_in(2)) return mutate_words(step.npu->words, random_);
    do {
      const int64_t choice = random_.integer(0, 9);
      choice < 6 ? change_field() : choice < 9 ? change_tensor() : change_layout();
    } while (random_.one_in(3));
    if (random_.one_in(8)) return;
    mend_shapes();
    mend_memory();
  }

  // 0 if it does not fit.
  size_t write(uint8_t* data, size_t max_size) {
    flatbuffers::FlatBufferBuilder builder;
    pack(model_, builder);
    Header header;
    header.reserved = random_.integer(0, UINT32_MAX);
    header.program_bytes = builder.GetSize();
    header.constants_offset = round_up(sizeof header + builder.GetSize(), kAlignment);
    if (header.constants_offset + constants_.size() > max_size) return 0;
    std::memcpy(data, &header, sizeof header);
    std::memcpy(data + sizeof header, builder.GetBufferPointer(), builder.GetSize());
    std::ranges::copy(constants_, reinterpret_cast<std::byte*>(data + header.constants_offset));
    return header.constants_offset + constants_.size();
  }

 private:
  fb::PlanT& plan() const { return *model_.plans.front(); }

  // Off the NPU, its operands become the model's inputs, which the fuzzer fills with noise.
  void keep_one_step() {
    fb::PlanT small;
    small.arena_bytes = plan().arena_bytes;
    const auto& step =
        small.steps.emplace_back(std::make_unique<fb::StepT>(*any_of(plan().steps, random_)));
    if (random_.one_in(2)) step->npu = nullptr;
    std::vector<std::byte> constants;
    for (auto* operands : {&step->inputs, &step->outputs}) {
      for (uint32_t& index : *operands) {
        require(index < plan().tensors.size(), "no such tensor");
        fb::TensorT& tensor =
            *small.tensors.emplace_back(std::make_unique<fb::TensorT>(*plan().tensors[index]));
        index = small.tensors.size() - 1;
        if (tensor.space == fb::Space::Constant) {
          const auto from =
              std::span(constants_).subspan(std::min(tensor.offset, constants_.size()));
          tensor.offset = round_up(std::ssize(constants), kAlignment);
          constants.resize(tensor.offset);
          std::copy_n(from.begin(), std::min(type_of(tensor).bytes(), std::ssize(from)),
                      std::back_inserter(constants));
        } else if (step->npu == nullptr) {
          auto& ports = operands == &step->inputs ? small.inputs : small.outputs;
          tensor.space = operands == &step->inputs ? fb::Space::Input : fb::Space::Output;
          tensor.port = ports.size();
          tensor.offset = 0;
          ports.push_back(std::make_unique<fb::PortT>());
        }
      }
    }
    plan() = std::move(small);
    constants_ = std::move(constants);
    mend_memory();
  }

  // One number, all sizes that equal it, or the length of one list.
  void change_field() {
    flatbuffers::FlatBufferBuilder builder;
    builder.ForceDefaults(true);
    pack(model_, builder);
    std::vector<StoredField> fields;
    for_each_field(builder.GetBufferPointer(), *fb::ModelTypeTable(),
                   [&](const StoredField& field) {
                     // Under another union type a table's lists could be misaligned, which only the
                     // loader checks.
                     if (field.type > flatbuffers::ET_UTYPE &&
                         field.type < flatbuffers::ET_STRING && field.count > 0)
                       fields.push_back(field);
                   });
    const StoredField field = any_of(fields, random_);
    auto* first = const_cast<uint8_t*>(field.data);
    uint8_t* chosen = first + random_.integer(0, field.count - 1) * field.element_bytes;
    uint64_t before = 0;
    std::memcpy(&before, chosen, field.element_bytes);
    const uint64_t after = changed(before, random_);
    if (field.is_list && random_.one_in(6)) {
      flatbuffers::WriteScalar<uint32_t>(first - 4, field.count + random_.integer(-1, 1));
    } else if (field.type == flatbuffers::ET_FLOAT) {
      flatbuffers::WriteScalar(chosen, random_.pick<float>({0, 1, -1, 0.3F, 40, 1e-42F, 1e-20F,
                                                            1e19F, -3e38F, INFINITY, NAN}));
    } else if (field.type == flatbuffers::ET_LONG && random_.one_in(2)) {
      for (const StoredField& other : fields) {
        if (other.type != flatbuffers::ET_LONG) continue;
        auto* values = reinterpret_cast<uint64_t*>(const_cast<uint8_t*>(other.data));
        std::replace(values, values + other.count, before, after);
      }
    } else {
      std::memcpy(chosen, &after, field.element_bytes);
    }
    flatbuffers::Verifier verifier(builder.GetBufferPointer(), builder.GetSize());
    require(fb::VerifyModelBuffer(verifier), "malformed");
    model_ = {};
    fb::GetModel(builder.GetBufferPointer())->UnPackTo(&model_);
  }

  void change_tensor() {
    fb::TensorT& tensor = *any_of(plan().tensors, random_);
    std::vector<int64_t>& shape = tensor.shape;
    const int64_t choice = random_.integer(0, 9);
    if (choice == 0 || shape.empty()) {
      shape.insert(shape.begin() + random_.integer(0, std::ssize(shape)), random_.integer(0, 3));
    } else if (choice < 6) {
      any_of(shape, random_) = random_.integer(0, random_.one_in(2) ? 3 : 70);
    } else if (choice < 8) {
      tensor.strides = dense_strides(type_of(tensor).shape).vector();
      any_of(tensor.strides, random_) *= random_.integer(-2, 2);
      return;
    } else {
      std::vector<uint32_t>& inputs = any_of(plan().steps, random_)->inputs;
      if (!inputs.empty() && choice == 8) inputs.pop_back();
      if (random_.one_in(2)) inputs.push_back(random_.integer(0, std::ssize(plan().tensors) - 1));
    }
    tensor.strides.clear();
  }

  // Of all tensors that are like one.
  void change_layout() {
    const fb::TensorT like = *any_of(plan().tensors, random_);
    const bool retypes = random_.one_in(2);
    const Type type = any_of(fb::EnumValuesType(), random_);
    const auto lanes = random_.pick<uint8_t>({0, kPlanar, kLanes / 2, kLanes});
    for (const auto& tensor : plan().tensors) {
      if (tensor->type != like.type) continue;
      if (retypes) tensor->type = type;
      if (!retypes && tensor->lanes == like.lanes) tensor->lanes = lanes;
    }
  }

  void mend_shapes() {
    for (const auto& step : plan().steps) {
      try {
        Types in;
        for (const uint32_t index : step->inputs) in.push_back(type_of(*plan().tensors.at(index)));
        const Types out = infer_types(step->op, in);
        for (size_t i = 0; i < out.size(); ++i) {
          fb::TensorT& tensor = *plan().tensors.at(step->outputs.at(i));
          if (tensor.shape != out[i].shape.vector()) tensor.strides.clear();
          tensor.type = out[i].type;
          tensor.shape = out[i].shape.vector();
          tensor.lanes = out[i].lanes;
        }
      } catch (const std::exception&) {
        return;  // for the loader to refuse
      }
    }
  }

  void mend_memory() {
    for (const auto& tensor : plan().tensors) {
      const TensorType type = type_of(*tensor);
      const int64_t size = element_bytes(type.type);
      int64_t below = 0;
      int64_t above = type.stored_shape().count();
      if (tensor->strides.size() == tensor->shape.size() && above > 0 && type.lanes == 0) {
        above = 1;
        for (int axis = 0; axis < type.shape.rank(); ++axis) {
          const int64_t reach = tensor->strides[axis] % kMaxElements * (type.shape[axis] - 1);
          (reach < 0 ? below : above) += std::abs(reach) % kMaxElements;
        }
      }
      const int64_t first = std::max<int64_t>(tensor->offset % kMaxElements / size, below);
      tensor->offset = first * size;
      make_room(*tensor, first + above);
    }
  }

  void make_room(const fb::TensorT& tensor, int64_t elements) {
    const int64_t bytes = elements * element_bytes(tensor.type);
    if (tensor.space == fb::Space::Arena) {
      plan().arena_bytes = std::max<uint64_t>(plan().arena_bytes, bytes);
    } else if (tensor.space == fb::Space::Constant) {
      while (std::ssize(constants_) < std::min(bytes, kMaxConstantBytes))
        constants_.push_back(static_cast<std::byte>(random_.integer(0, 63)));
    } else if (auto& ports = tensor.space == fb::Space::Input ? plan().inputs : plan().outputs;
               tensor.port < ports.size()) {
      fb::PortT& port = *ports[tensor.port];
      check_shape(port.shape);
      if (port.type == tensor.type && Shape(port.shape).count() >= elements) return;
      port = {.type = tensor.type, .shape = tensor.shape};
      if (Shape(port.shape).count() < elements) port.shape = {elements};
    }
  }

  fb::ModelT model_;
  std::vector<std::byte> constants_;
  Random& random_;
};

}  // namespace
}  // namespace knap::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace knap::test;
  Random random(seed);
  if (!random.one_in(8)) {
    try {
      const knap::Buffer file = sealed(data, size);
      Mutator mutator(knap::open_container(file.bytes()), random);
      mutator.mutate();
      if (const size_t written = mutator.write(data, max_size)) return written;
    } catch (const knap::Error&) {
      // Too broken to be changed as a structure.
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
