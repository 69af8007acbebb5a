#include "compiler/import/scope.h"

#include <unordered_set>

#include "compiler/import/translator.h"
#include "compiler/text.h"

namespace knap::import {

std::string label_of(const onnx::NodeProto& node) {
  return node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
}

std::string describe(const onnx::NodeProto& node) {
  return join_text("node '", label_of(node), "' (", node.op_type(), ")");
}

std::vector<std::string> names_read(const onnx::NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const onnx::GraphProto& body = attribute.g();
    std::unordered_set<std::string_view> local;
    for (const auto& input : body.input()) local.insert(input.name());
    for (const auto& initializer : body.initializer()) local.insert(initializer.name());
    for (const auto& sparse : body.sparse_initializer()) local.insert(sparse.values().name());
    for (const auto& inner : body.node())
      local.insert(inner.output().begin(), inner.output().end());
    const auto capture = [&](const std::string& name) {
      if (!local.contains(name)) names.push_back(name);
    };
    for (const auto& inner : body.node()) std::ranges::for_each(names_read(inner), capture);
    for (const auto& output : body.output()) capture(output.name());
  }
  std::erase(names, "");
  return names;
}

Scope::Scope(Translator& translator, const onnx::GraphProto& source, Scope* outer)
    : translator_(translator), graph_(translator.graph), source_(source), outer_(outer) {
  for (const auto& input : source.input()) symbols_[input.name()];
  for (const auto& initializer : source.initializer())
    symbols_[initializer.name()].initializer = &initializer;
  for (const auto& sparse : source.sparse_initializer())
    symbols_[sparse.values().name()].sparse = &sparse;
  for (int index = 0; index < source.node_size(); ++index) {
    for (const std::string& name : source.node(index).output()) {
      require(name.empty() || symbols_.emplace(name, Symbol{index}).second, "value '", name,
              "' is defined twice, again by ", describe(source.node(index)),
              "; export the model again, or rename one of them");
    }
  }
}

bool Scope::declares(const std::string& name) const {
  return symbols_.contains(name) || (outer_ != nullptr && outer_->declares(name));
}

std::string Scope::suggestions(const std::string& name) const {
  std::vector<std::string> names;
  for (const auto& [known, symbol] : symbols_) names.emplace_back(known);
  names = similar_names(name, names);
  for (std::string& similar : names) {
    const Symbol& symbol = symbols_.at(similar);
    const char* other =
        symbol.initializer != nullptr || symbol.sparse != nullptr ? "weights" : "input";
    similar =
        join_text("'", similar, "' (",
                  symbol.producer >= 0 ? source_.node(symbol.producer).op_type() : other, ")");
  }
  return names.empty() && outer_ != nullptr ? outer_->suggestions(name) : joined(names, ", ");
}

bool Scope::cut_at(const std::string& name) {
  const auto symbol = symbols_.find(name);
  if (symbol == symbols_.end() || symbol->second.producer < 0) return false;
  symbol->second = {.is_cut = true};
  return true;
}

std::set<std::string> Scope::needed_for(std::vector<std::string> results) const {
  std::set<std::string> needed;
  std::vector<bool> seen(source_.node_size());
  while (!results.empty()) {
    const auto symbol = symbols_.find(*needed.insert(std::move(results.back())).first);
    results.pop_back();
    const int producer = symbol == symbols_.end() ? -1 : symbol->second.producer;
    if (producer < 0 || seen[producer]) continue;
    seen[producer] = true;
    std::ranges::move(names_read(source_.node(producer)), std::back_inserter(results));
  }
  return needed;
}

std::vector<int> Scope::dependencies(const onnx::NodeProto& node) const {
  std::vector<int> producers;
  for (const std::string& name : names_read(node)) {
    if (!declares(name)) {
      const std::string similar = suggestions(name);
      fail(KNAP_ERROR_MODEL, describe(node), " reads '", name, "', which nothing produces",
           similar.empty() ? "" : "; similar names: " + similar,
           ". The file was probably edited after export: export it again, or cut the graph before "
           "this node with --output");
    }
    const auto symbol = symbols_.find(name);
    if (symbol != symbols_.end() && symbol->second.producer >= 0)
      producers.push_back(symbol->second.producer);
  }
  return producers;
}

std::vector<const onnx::NodeProto*> Scope::schedule(const std::vector<std::string>& results,
                                                    Log& log) const {
  enum class State { kDead, kNeeded, kOpen, kDone };
  std::vector<State> states(source_.node_size(), State::kDead);
  std::vector<std::vector<int>> waits_for(states.size());
  std::vector<int> stack;
  for (const std::string& name : results) {
    require(declares(name), "output '", name,
            "' is produced by nothing; export the model again, or choose outputs with --output");
    const auto symbol = symbols_.find(name);
    if (symbol != symbols_.end() && symbol->second.producer >= 0)
      stack.push_back(symbol->second.producer);
  }
  while (!stack.empty()) {
    const int index = stack.back();
    stack.pop_back();
    if (std::exchange(states[index], State::kNeeded) != State::kDead) continue;
    waits_for[index] = dependencies(source_.node(index));
    stack.insert(stack.end(), waits_for[index].begin(), waits_for[index].end());
  }

  std::vector<const onnx::NodeProto*> sorted;
  for (int root = 0; root < source_.node_size(); ++root) {
    if (states[root] == State::kDead) {
      for (const std::string& name : names_read(source_.node(root))) {
        if (declares(name)) continue;
        log.warn(join_text(describe(source_.node(root)), " reads '", name,
                           "', which nothing produces; no output needs it, so it is left out"));
      }
    }
    if (states[root] == State::kNeeded) stack.push_back(root);
    while (!stack.empty()) {
      const int index = stack.back();
      states[index] = State::kOpen;
      if (waits_for[index].empty()) {
        states[index] = State::kDone;
        sorted.push_back(&source_.node(index));
        stack.pop_back();
        continue;
      }
      const int next = waits_for[index].back();
      waits_for[index].pop_back();
      require(states[next] != State::kOpen, describe(source_.node(next)),
              " depends on its own output; export the model again");
      if (states[next] == State::kNeeded) stack.push_back(next);
    }
  }
  return sorted;
}

void Scope::bind(const std::string& name, ir::ValueId value) {
  Symbol& symbol = symbols_.at(name);
  // The node in front of a cut still runs if another of its results is needed.
  if (symbol.is_cut && symbol.value) return;
  symbol.value = value;
  if (graph_[value].name.empty()) graph_.set_name(value, name);
}

ir::ValueId Scope::resolve(const std::string& name) {
  const auto found = symbols_.find(name);
  if (found == symbols_.end() && outer_ != nullptr) return outer_->resolve(name);
  require(found != symbols_.end(), "'", name, "' has no value");
  const Symbol& symbol = found->second;
  if (!symbol.value && symbol.initializer != nullptr)
    bind(name, translator_.tensor(*symbol.initializer));
  if (!symbol.value && symbol.sparse != nullptr) bind(name, translator_.tensor(*symbol.sparse));
  require(symbol.value.has_value(), "'", name, "' has no value");
  return *symbol.value;
}

std::vector<std::pair<std::string_view, ir::ValueId>> Scope::bound() const {
  std::vector<std::pair<std::string_view, ir::ValueId>> values;
  for (const auto& [name, symbol] : symbols_) {
    if (symbol.value) values.emplace_back(name, *symbol.value);
  }
  return values;
}

}  // namespace knap::import
