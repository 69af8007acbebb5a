#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>

#include "runtime/format/container.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/program.h"

namespace knap {

inline constexpr std::string_view kCpuTarget = "cpu";

// A .knap file that has been checked in full: its constants, and a program for each plan.
// Read-only, so instances on any thread share it.
class Model {
 public:
  // `owner` keeps the constants alive.
  Model(Container contents, std::shared_ptr<const void> owner,
        const kernels::Kernels& kernels = kernels::chosen());
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // Errors name the file.
  static std::shared_ptr<const Model> from_file(const std::string& path);
  static std::shared_ptr<const Model> from_memory(std::span<const std::byte> file);

  const std::string& compiler() const { return contents_.model.compiler; }
  const std::string& target() const { return contents_.model.target; }
  const auto& metadata() const { return contents_.model.metadata; }
  // Null for the CPU, and for a chip that this runtime does not know.
  const npu::Chip* chip() const { return chip_; }
  std::span<const std::byte> constants() const { return contents_.constants; }
  const kernels::Kernels& kernels() const { return kernels_; }
  // Tells one file from another; 0 for a model that comes from none.
  uint64_t fingerprint() const { return contents_.fingerprint; }
  const std::deque<Program>& programs() const { return programs_; }

 private:
  Container contents_;
  std::shared_ptr<const void> owner_;
  const kernels::Kernels& kernels_;
  const npu::Chip* chip_;
  std::deque<Program> programs_;
};

// It keeps the model alive.
inline std::shared_ptr<const Program> program_of(const std::shared_ptr<const Model>& model,
                                                 size_t plan = 0) {
  return {model, &model->programs().at(plan)};
}

}  // namespace knap
