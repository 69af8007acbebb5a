#include "runtime/npu/code_tasks.h"

#include <cmath>

#include "runtime/core/error.h"
#include "runtime/npu/words.h"

namespace knap::npu {

void for_each_task(const fb::NpuCodeT& code, TaskVisitor visit) {
  // Keeps a task, with a LUT and its tail, inside the 16 bits that count its pairs of words.
  constexpr uint32_t kMaxTaskWords = 1 << 16;
  require(!code.tasks.empty() && (code.lut.empty() || code.lut.size() == 2 * kLutHalfEntries) &&
              std::isfinite(code.microseconds) && code.microseconds >= 0,
          "its NPU code is malformed");
  std::vector<const fb::Relocation*> relocations(code.words.size());
  for (const fb::Relocation& relocation : code.relocations) {
    require(relocation.word() < relocations.size() && relocations[relocation.word()] == nullptr,
            "an NPU relocation is out of range or repeated");
    relocations[relocation.word()] = &relocation;
  }
  size_t first = 0;
  for (size_t index = 0; index < code.tasks.size(); ++index) {
    const fb::NpuTask& task = code.tasks[index];
    in_context([&] { return join_text("NPU task ", index); },
               [&] {
                 require(task.words() <= std::min<size_t>(kMaxTaskWords, code.words.size() - first),
                         "it has too many words");
                 visit(task.blocks(), std::span(code.words).subspan(first, task.words()),
                       std::span(relocations).subspan(first, task.words()));
               });
    first += task.words();
  }
  require(first == code.words.size(), "its NPU code has words outside any task");
}

}  // namespace knap::npu
