#include "runtime/branches.h"

#include <map>
#include <optional>

namespace knap {
namespace {

using Conditions = std::vector<Condition>;
constexpr size_t kDeepestNesting = 16;

// The arena and the ports, side by side.
struct Bytes {
  uint64_t begin, end;
};

Bytes bytes_of(const Program& program, uint32_t index) {
  const fb::TensorT& tensor = *program.plan().tensors[index];
  const View& view = program.view(index);
  if (tensor.space == fb::Space::Constant || view.shape.count() == 0) return {0, 0};
  if (tensor.space == fb::Space::Arena)
    return {program.arena_range(index).begin, program.arena_range(index).end};
  const uint64_t port = uint64_t{tensor.port} * 2 + (tensor.space == fb::Space::Input ? 1 : 2);
  const uint64_t base = port << 40;
  if (!view.is_dense()) return {base, (port + 1) << 40};
  return {base + tensor.offset, base + tensor.offset + view.bytes()};
}

// A value for each byte.
template <class T>
class ByteMap {
 public:
  // Calls `visit(value)` for each stretch of the bytes, which it may change.
  void each(Bytes bytes, auto visit) {
    const auto cut = [&](uint64_t at) {
      return values_.try_emplace(at, std::prev(values_.upper_bound(at))->second).first;
    };
    const auto first = cut(bytes.begin), end = cut(bytes.end);
    for (auto stretch = first; stretch != end; ++stretch) visit(stretch->second);
  }
  void set(Bytes bytes, const T& value) {
    each(bytes, [](const T&) {});
    values_.erase(values_.find(bytes.begin), values_.find(bytes.end));
    values_.try_emplace(bytes.begin, value);
  }

 private:
  std::map<uint64_t, T> values_{{0, T{}}};  // by each stretch's first byte
};

// What is needed for either of two readers. Nothing stands for no reader.
void keep_common(std::optional<Conditions>& conditions, const Conditions& others) {
  if (!conditions) conditions = others;
  std::erase_if(*conditions,
                [&](const Condition& one) { return std::ranges::count(others, one) == 0; });
}

bool chooses_a_branch(const Program& program, const fb::StepT& step) {
  if (step.op.type != fb::Op::Select) return false;
  const View& condition = program.view(step.inputs[0]);
  bool is_one_value = condition.data == nullptr && condition.shape.count() > 0;
  for (int axis = 0; axis < condition.shape.rank(); ++axis)
    is_one_value &= condition.shape[axis] == 1 || condition.strides[axis] == 0;
  return is_one_value;
}

std::map<size_t, Condition> find_conditions(const Program& program) {
  std::map<size_t, Condition> conditions;
  ByteMap<size_t> known_from;
  const auto& steps = program.plan().steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (chooses_a_branch(program, *steps[i])) {
      const uint32_t flag = steps[i]->inputs[0];
      const fb::TensorT& tensor = *program.plan().tensors[flag];
      const uint64_t address = (bytes_of(program, flag).begin >> 40 << 40) + tensor.offset;
      known_from.each({address, address + 1}, [&](size_t step) {
        conditions[i] = {i, true, address, step};
      });
    }
    for (const uint32_t output : steps[i]->outputs)
      known_from.set(bytes_of(program, output), i + 1);
  }
  return conditions;
}

std::vector<Conditions> follow_back(const Program& program,
                                    const std::map<size_t, Condition>& selects,
                                    const std::vector<bool>& always) {
  const auto& steps = program.plan().steps;
  std::vector<Conditions> needs(steps.size());
  ByteMap<std::optional<Conditions>> readers;
  readers.set({uint64_t{1} << 40, UINT64_MAX}, Conditions{});
  for (size_t i = steps.size(); i-- > 0;) {
    std::optional<Conditions> need;
    for (const uint32_t output : steps[i]->outputs) {
      readers.each(bytes_of(program, output), [&](const auto& reader) {
        if (reader) keep_common(need, *reader);
      });
    }
    // A result with gaps leaves the bytes between to an earlier step.
    for (const uint32_t output : steps[i]->outputs) {
      if (program.view(output).is_dense()) readers.set(bytes_of(program, output), std::nullopt);
    }
    if (need && !always[i]) needs[i] = *need;
    std::erase_if(needs[i], [&](const Condition& condition) { return condition.known_from > i; });
    for (size_t operand = 0; operand < steps[i]->inputs.size(); ++operand) {
      Conditions own = needs[i];
      if (operand > 0 && selects.contains(i) && own.size() < kDeepestNesting) {
        own.push_back(selects.at(i));
        own.back().truth = operand == 1;
      }
      readers.each(bytes_of(program, steps[i]->inputs[operand]),
                   [&](auto& reader) { keep_common(reader, own); });
    }
  }
  return needs;
}

}  // namespace

std::vector<Conditions> find_branches(const Program& program) {
  const auto& steps = program.plan().steps;
  if (std::ranges::none_of(steps,
                           [&](const auto& step) { return chooses_a_branch(program, *step); }))
    return {};
  const std::map<size_t, Condition> selects = find_conditions(program);
  // A step that watches FP16's range for others has to run whenever they do.
  std::vector<bool> always(steps.size());
  for (size_t round = 0; round < kDeepestNesting; ++round) {
    std::vector<Conditions> needs = follow_back(program, selects, always);
    bool is_settled = true;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i]->watch == nullptr) continue;
      for (const uint32_t covered : steps[i]->watch->covers) {
        const auto is_shared = [&](const Condition& one) {
          return std::ranges::count(needs[covered], one) > 0;
        };
        if (std::ranges::all_of(needs[i], is_shared)) continue;
        always[i] = true;
        is_settled = false;
      }
    }
    if (is_settled) return needs;
  }
  return {};
}

}  // namespace knap
