#include <cstring>
#include <unordered_map>

#include "compiler/plan/assemble.h"

namespace knap::plan {
namespace {

using Constant = Assembly::Constant;

// A model before its constants are copied into one block.
struct Linked {
  fb::ModelT model;
  std::vector<Constant> constants;
  int64_t constant_bytes = 0;

  void move_constants(std::byte* to) {
    for (Constant& constant : constants) {
      std::copy_n(constant.data.get(), constant.bytes, to + constant.offset);
      constant.data = nullptr;
    }
  }
};

Linked link(std::vector<Assembly> plans, std::string_view target) {
  Linked linked;
  linked.model.compiler = KNAPPER_VERSION;
  linked.model.target = target;
  for (const auto& [name, value] : plans.at(0).metadata) {
    linked.model.metadata.push_back(
        std::make_unique<fb::EntryT>(fb::EntryT{.name = name, .value = value}));
  }
  // By their bytes: the offsets of the constants of earlier plans.
  std::unordered_map<std::string_view, int64_t> earlier;
  const auto bytes_of = [](const Constant& constant) {
    return std::string_view(reinterpret_cast<const char*>(constant.data.get()), constant.bytes);
  };
  for (Assembly& assembly : plans) {
    const size_t first = linked.constants.size();
    std::vector<int64_t> offsets;
    for (const Constant& constant : assembly.constants) {
      const auto same = earlier.empty() ? earlier.end() : earlier.find(bytes_of(constant));
      offsets.push_back(same != earlier.end() ? same->second : linked.constant_bytes);
      if (same != earlier.end()) continue;
      linked.constants.push_back({linked.constant_bytes, constant.bytes, constant.data});
      linked.constant_bytes += round_up(constant.bytes, kAlignment);
    }
    for (const auto& tensor : assembly.plan.tensors) {
      if (tensor->space != fb::Space::Constant) continue;
      const Constant& holder = assembly.constant_around(tensor->offset);
      tensor->offset += offsets[&holder - assembly.constants.data()] - holder.offset;
    }
    linked.model.plans.push_back(std::make_unique<fb::PlanT>(std::move(assembly.plan)));
    if (&assembly == &plans.back()) break;
    for (const Constant& constant : std::span(linked.constants).subspan(first))
      earlier.emplace(bytes_of(constant), constant.offset);
  }
  return linked;
}

std::vector<Assembly> alone(Assembly plan) {
  std::vector<Assembly> plans;
  plans.push_back(std::move(plan));
  return plans;
}

}  // namespace

Buffer write_blob(std::vector<Assembly> plans, std::string_view target) {
  Linked linked = link(std::move(plans), target);
  flatbuffers::FlatBufferBuilder builder;
  fb::FinishModelBuffer(builder, fb::Model::Pack(builder, &linked.model));
  Header header;
  header.program_bytes = builder.GetSize();
  header.constants_offset =
      round_up(static_cast<int64_t>(sizeof header + header.program_bytes), kAlignment);
  header.file_bytes = header.constants_offset + linked.constant_bytes;

  Buffer file(static_cast<int64_t>(header.file_bytes));
  std::memcpy(file.data(), &header, sizeof header);
  std::memcpy(file.data() + sizeof header, builder.GetBufferPointer(), header.program_bytes);
  linked.move_constants(file.data() + header.constants_offset);
  file.as<Header>()->checksum = file_checksum(file.bytes());
  return file;
}

Buffer write_blob(Assembly plan, std::string_view target) {
  return write_blob(alone(std::move(plan)), target);
}

std::shared_ptr<const Program> program_of(Assembly plan) {
  Linked linked = link(alone(std::move(plan)), kCpuTarget);
  const auto constants = std::make_shared<const Buffer>(linked.constant_bytes);
  linked.move_constants(constants->data());
  return knap::program_of(std::make_shared<const Model>(
      Container{std::move(linked.model), constants->bytes(), 0}, constants));
}

}  // namespace knap::plan
