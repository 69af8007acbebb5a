// RNN, GRU and LSTM, unrolled over time.
#include <cctype>

#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

using fb::UnaryKind;
using Names = std::vector<std::string>;

enum Input : size_t { kX, kW, kR, kBias, kLengths, kHidden, kCell, kPeepholes };

struct Activation {
  std::string name;  // in lower case
  float alpha = 0;
  float beta = 0;

  Term operator()(Term x) const {
    if (name == "sigmoid") return x.apply(UnaryKind::Sigmoid);
    if (name == "tanh") return x.apply(UnaryKind::Tanh);
    if (name == "relu") return x.apply(UnaryKind::Clip, 0, ir::kInfinity);
    if (name == "affine") return x.apply(UnaryKind::Affine, alpha, beta);
    if (name == "leakyrelu") return x.apply(UnaryKind::LeakyRelu, alpha);
    if (name == "thresholdedrelu") return choose(less(x.number(alpha), x), x, x.number(0));
    if (name == "scaledtanh") return (x * beta).apply(UnaryKind::Tanh) * alpha;
    if (name == "hardsigmoid") return x.apply(UnaryKind::HardSigmoid, alpha, beta);
    if (name == "elu") return x.apply(UnaryKind::Elu, alpha, 1);
    if (name == "softsign") return x / (x.apply(UnaryKind::Abs) + 1);
    require(name == "softplus", "its activation '", name, "' is unknown");
    return x.apply(UnaryKind::Softplus);
  }
};

// Only the functions that have an alpha or a beta take one from the lists.
std::vector<Activation> read_activations(const SourceNode& node, const Names& usual,
                                         int64_t directions) {
  Names names = node.texts("activations");
  if (names.empty()) {
    for (int64_t i = 0; i < directions; ++i) names.insert(names.end(), usual.begin(), usual.end());
  }
  require(names.size() >= usual.size() * directions, "it lists too few activations");
  std::vector<float> alphas = node.reals("activation_alpha");
  std::vector<float> betas = node.reals("activation_beta");
  const auto take = [](std::vector<float>& list, float fallback) {
    if (list.empty()) return fallback;
    const float first = list.front();
    list.erase(list.begin());
    return first;
  };
  std::vector<Activation> all;
  for (std::string& name : names) {
    for (char& letter : name)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    Activation function{name};
    if (name == "leakyrelu") function.alpha = take(alphas, 0.01F);
    if (name == "thresholdedrelu" || name == "elu") function.alpha = take(alphas, 1);
    if (name == "affine") function = {name, take(alphas, 1), take(betas, 0)};
    if (name == "scaledtanh") function = {name, take(alphas, 1), take(betas, 1)};
    if (name == "hardsigmoid") function = {name, take(alphas, 0.2F), take(betas, 0.5F)};
    all.push_back(function);
  }
  return all;
}

// Each is batch x size. Only an LSTM changes its cell.
struct State {
  Term hidden;
  Term cell;
};

// One direction's parameters.
struct Layer {
  const SourceNode& node;
  int64_t size;
  Term recurrence;       // size x (gates * size)
  Term gate_recurrence;  // its columns before the last `size`
  Term last_recurrence;  // and those last ones
  Term recurrence_bias;  // 1 x (gates * size)
  Term peepholes;        // 1 x (3 * size)
  std::span<const Activation> functions;

  Term part(Term x, int64_t first, int64_t count = 1) const {
    return x.slice(1, first * size, count * size);
  }
  Term activate(size_t function, Term x) const {
    if (node.has("clip")) x = x.apply(UnaryKind::Clip, -node.real("clip"), node.real("clip"));
    return functions[function](x);
  }
};

// A step gets the projected input, which has both biases in it unless the cell keeps them apart.
struct Cell {
  int64_t gates;
  Names activations;
  State (*step)(const Layer& layer, Term input, const State& state);
  bool separate_biases = false;
};

State plain_step(const Layer& layer, Term input, const State& state) {
  return {layer.activate(0, input + mat_mul(state.hidden, layer.recurrence)), state.cell};
}

State gru_update(const Layer& layer, Term gates, Term candidate, const State& state) {
  const Term fresh = layer.activate(1, candidate);
  return {fresh + layer.part(gates, 0) * (state.hidden - fresh), state.cell};
}

State gru_step_reset_last(const Layer& layer, Term input, const State& state) {
  const Term recurrent = mat_mul(state.hidden, layer.recurrence) + layer.recurrence_bias;
  const Term gates = layer.activate(0, layer.part(input, 0, 2) + layer.part(recurrent, 0, 2));
  return gru_update(layer, gates,
                    layer.part(input, 2) + layer.part(gates, 1) * layer.part(recurrent, 2), state);
}

State gru_step_reset_first(const Layer& layer, Term input, const State& state) {
  const Term gates =
      layer.activate(0, layer.part(input, 0, 2) + mat_mul(state.hidden, layer.gate_recurrence));
  const Term recurrent = mat_mul(layer.part(gates, 1) * state.hidden, layer.last_recurrence);
  return gru_update(layer, gates, layer.part(input, 2) + recurrent, state);
}

State lstm_step(const Layer& layer, Term input, const State& state) {
  enum Gate { kInput, kOutput, kForget, kCandidate };
  const Term sums = input + mat_mul(state.hidden, layer.recurrence);
  // Without peepholes the three gates are one pass.
  const bool peeps = layer.node.has_input(kPeepholes);
  const Term gates = peeps ? sums : layer.activate(0, layer.part(sums, kInput, 3));
  const auto gate = [&](Gate which, Term cell) {
    const Term own = layer.part(gates, which);
    return peeps ? layer.activate(0, own + layer.part(layer.peepholes, which) * cell) : own;
  };
  const Term admit = gate(kInput, state.cell);
  const Term keep = layer.node.integer("input_forget", 0) != 0 ? admit.number(1) - admit
                                                               : gate(kForget, state.cell);
  const Term cell = keep * state.cell + admit * layer.activate(1, layer.part(sums, kCandidate));
  return {gate(kOutput, cell) * layer.functions[2](cell), cell};
}

class Unroller {
 public:
  Unroller(const SourceNode& node, Cell cell)
      : node_(node),
        cell_(std::move(cell)),
        direction_(node.text("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        batch_first_(node.integer("layout", 0) != 0),
        x_(swap_if_batch_first(input_of_rank(node, kX, 3, 3))),
        steps_(x_.shape()[0]),
        batch_(x_.shape()[1]),
        size_(input_of_rank(node, kR, 3, 3).shape()[2]),
        functions_(read_activations(node, cell_.activations, directions_)) {
    require(directions_ == 2 || direction_ == "forward" || direction_ == "reverse",
            "its direction '", direction_, "' is unknown");
    require(node.integer("hidden_size", size_) == size_,
            "its hidden_size does not fit its weights");
    require_unrollable(steps_);
  }

  Values run() const {
    Values sequences;
    Values hiddens;
    Values cells;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      Values outputs(steps_);
      const State last = run_direction(direction, outputs);
      sequences.push_back(join(node_.graph, outputs, 0).reshape({steps_, 1, batch_, size_}));
      hiddens.push_back(last.hidden.reshape({1, batch_, size_}));
      cells.push_back(last.cell.reshape({1, batch_, size_}));
    }
    const Term y = join(node_.graph, sequences, 1);
    return {batch_first_ ? y.transpose({2, 0, 1, 3}) : y,
            swap_if_batch_first(join(node_.graph, hiddens, 0)),
            swap_if_batch_first(join(node_.graph, cells, 0))};
  }

 private:
  Term swap_if_batch_first(Term x) const { return batch_first_ ? x.transpose({1, 0, 2}) : x; }

  Term matrix(Input input, int64_t direction, int64_t columns) const {
    const int64_t rows = cell_.gates * size_;
    return input_of_shape(node_, input, {directions_, rows, columns})
        .slice(0, direction, 1)
        .reshape({rows, columns})
        .transpose({1, 0});
  }

  Term row(Input input, int64_t direction, int64_t length) const {
    if (!node_.has_input(input)) return x_.number(0).expand({1, length});
    return input_of_shape(node_, input, {directions_, length}).slice(0, direction, 1);
  }

  Term initial(Input input, int64_t direction) const {
    if (!node_.has_input(input)) return x_.number(0).expand({batch_, size_});
    const Shape shape =
        batch_first_ ? Shape{batch_, directions_, size_} : Shape{directions_, batch_, size_};
    return input_of_shape(node_, input, shape)
        .slice(batch_first_ ? 1 : 0, direction, 1)
        .reshape({batch_, size_});
  }

  // Which sequences of the batch reach this step.
  Term reaches(int64_t step) const {
    const Term lengths = input_of_shape(node_, kLengths, {batch_}).along(0, 2);
    return less(lengths.number(static_cast<double>(step)), lengths);
  }

  State run_direction(int64_t direction, Values& outputs) const {
    const int64_t width = cell_.gates * size_;
    const Term biases = row(kBias, direction, 2 * width);
    const Term recurrence = matrix(kR, direction, size_);
    const size_t count = cell_.activations.size();
    const Layer layer{node_,
                      size_,
                      recurrence,
                      recurrence.slice(1, 0, width - size_),
                      recurrence.slice(1, width - size_, size_),
                      biases.slice(1, width, width),
                      row(kPeepholes, direction, 3 * size_),
                      std::span(functions_).subspan(direction * count, count)};
    Term bias = biases.slice(1, 0, width);
    if (!cell_.separate_biases) bias = bias + layer.recurrence_bias;
    const int64_t features = x_.shape()[2];
    const Term projected =
        mat_mul(x_.reshape({steps_ * batch_, features}), matrix(kW, direction, features)) +
        bias.reshape({width});
    const Term zero = x_.number(0);
    State state{initial(kHidden, direction), initial(kCell, direction)};
    for (int64_t i = 0; i < steps_; ++i) {
      const int64_t step = direction == 1 || direction_ == "reverse" ? steps_ - 1 - i : i;
      State next = cell_.step(layer, projected.slice(0, step * batch_, batch_), state);
      outputs[step] = next.hidden;
      if (node_.has_input(kLengths)) {
        const Term live = reaches(step);
        outputs[step] = choose(live, next.hidden, zero);
        next = {choose(live, next.hidden, state.hidden), choose(live, next.cell, state.cell)};
      }
      state = next;
    }
    if (!node_.has_input(kLengths)) return state;
    // As in ONNX Runtime, an empty sequence ends in zeros and not in its initial state.
    return {choose(reaches(0), state.hidden, zero), choose(reaches(0), state.cell, zero)};
  }

  const SourceNode& node_;
  Cell cell_;
  std::string direction_;
  int64_t directions_;
  bool batch_first_;
  Term x_;  // time x batch x features
  int64_t steps_;
  int64_t batch_;
  int64_t size_;
  std::vector<Activation> functions_;
};

Values rnn(const SourceNode& node) { return Unroller(node, {1, {"tanh"}, plain_step}).run(); }

Values gru(const SourceNode& node) {
  const bool reset_last = node.integer("linear_before_reset", 0) != 0;
  const auto step = reset_last ? gru_step_reset_last : gru_step_reset_first;
  return Unroller(node, {3, {"sigmoid", "tanh"}, step, reset_last}).run();
}

Values lstm(const SourceNode& node) {
  return Unroller(node, {4, {"sigmoid", "tanh", "tanh"}, lstm_step}).run();
}

}  // namespace

Operators recurrent_operators() {
  constexpr const char* kLimits = "unrolled; at most 16,384 steps";
  return {{"GRU", gru, kLimits}, {"LSTM", lstm, kLimits}, {"RNN", rnn, kLimits}};
}

}  // namespace knap::ops
