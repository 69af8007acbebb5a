#include "runtime/model.h"

#include "runtime/core/buffer.h"
#include "runtime/core/regular_file.h"

namespace knap {
namespace {

std::shared_ptr<const Model> open_model(Buffer file) {
  const auto owner = std::make_shared<const Buffer>(std::move(file));
  return std::make_shared<const Model>(open_container(owner->bytes()), owner);
}

// Not mapped: copying a new model over the file would change the weights, or kill the process.
Buffer read_blob(const std::string& path) {
  const RegularFile file(path);
  // First, so that a large file of another kind is refused at once.
  std::vector<std::byte> start(std::min<int64_t>(file.size(), sizeof(Header)));
  file.read_into(start);
  read_header(start, file.size());
  Buffer blob(file.size());
  file.read_into({blob.data(), blob.bytes().size()});
  return blob;
}

}  // namespace

Model::Model(Container contents, std::shared_ptr<const void> owner, const kernels::Kernels& kernels)
    : contents_(std::move(contents)),
      owner_(std::move(owner)),
      kernels_(kernels),
      chip_(npu::find_chip(target())) {
  require(!contents_.model.plans.empty(), "it has no plan; compile the model again");
  for (const auto& plan : contents_.model.plans) programs_.emplace_back(*this, *plan);
}

std::shared_ptr<const Model> Model::from_file(const std::string& path) {
  return in_context([&] { return path; }, [&] { return open_model(read_blob(path)); });
}

std::shared_ptr<const Model> Model::from_memory(std::span<const std::byte> file) {
  Buffer copy(std::ssize(file));
  std::ranges::copy(file, copy.data());
  return in_context([] { return std::string("the model in memory"); },
                    [&] { return open_model(std::move(copy)); });
}

}  // namespace knap
