#include <cstring>

#include "compiler/plan/assemble.h"
#include "runtime/format/container.h"

namespace knap::plan {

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
  for (Assembly::Constant& constant : assembly.constants) {
    std::copy_n(constant.data.get(), constant.bytes,
                file.data() + header.constants_offset + constant.offset);
    constant.data = nullptr;
  }
  file.as<Header>()->checksum = file_checksum(file.bytes());
  return file;
}

}  // namespace knap::plan
