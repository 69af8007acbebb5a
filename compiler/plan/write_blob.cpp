#include <cstring>

#include "compiler/plan/assemble.h"
#include "runtime/format/container.h"
#include "runtime/kernels/dispatch.h"

namespace knap::plan {
namespace {

void move_constants(Assembly& assembly, std::byte* to) {
  for (Assembly::Constant& constant : assembly.constants) {
    std::copy_n(constant.data.get(), constant.bytes, to + constant.offset);
    constant.data = nullptr;
  }
}

}  // namespace

Buffer write_blob(Assembly assembly) {
  flatbuffers::FlatBufferBuilder builder;
  fb::FinishModelBuffer(builder, fb::Model::Pack(builder, &assembly.model));
  Header header;
  header.program_bytes = builder.GetSize();
  header.constants_offset =
      round_up(static_cast<int64_t>(sizeof header + header.program_bytes), kAlignment);
  header.file_bytes = header.constants_offset + assembly.constant_bytes;

  Buffer file(static_cast<int64_t>(header.file_bytes));
  std::memcpy(file.data(), &header, sizeof header);
  std::memcpy(file.data() + sizeof header, builder.GetBufferPointer(), header.program_bytes);
  move_constants(assembly, file.data() + header.constants_offset);
  file.as<Header>()->checksum = file_checksum(file.bytes());
  return file;
}

std::shared_ptr<const Program> program_of(Assembly assembly) {
  const auto constants = std::make_shared<const Buffer>(assembly.constant_bytes);
  move_constants(assembly, constants->data());
  return std::make_shared<const Program>(std::move(assembly.model), constants->bytes(), constants,
                                         kernels::chosen());
}

}  // namespace knap::plan
