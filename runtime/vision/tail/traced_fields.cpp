#include "runtime/vision/tail/traced_fields.h"

#include <cmath>
#include <cstring>

namespace knap::vision {
namespace {

constexpr size_t kMostStretches = 64;

using Lanes = int8_t __attribute__((vector_size(kLanes)));

// The bytes of one block of channels that could pass: those above these.
struct Sieve {
  int64_t address;
  std::array<int8_t, kLanes> limits;
};

// Predictions whose operands lie at even steps: those of one grid, or of one of its anchors.
struct Stretch {
  size_t first, end;
  Recipe recipe;
  std::vector<Sieve> sieves = {};
  bool all_pass = false;
  int64_t lanes = kLanes;  // the bytes from one prediction to the next

  void set_sieves(float least) {
    sieves.clear();
    all_pass = false;
    for (const uint32_t result : recipe.results) {
      const Term& term = recipe.terms[result];
      const int64_t block = term.address / lanes * lanes;
      if (sieves.empty() || sieves.back().address != block)
        sieves.emplace_back(Sieve{block, {}}).limits.fill(INT8_MAX);
      const ptrdiff_t failing =
          std::ranges::find_if(*term.table, [&](float value) { return value >= least; }) -
          term.table->begin();
      all_pass |= failing == 0;
      int8_t& limit = sieves.back().limits[term.address - block];
      limit = std::min(limit, static_cast<int8_t>(std::max<ptrdiff_t>(failing, 1) - 129));
    }
  }

  template <size_t Width>
  bool passes(const std::byte* pixel) const {
    Lanes above{};
    for (const Sieve& sieve : sieves) {
      Lanes bytes{}, limits;
      std::memcpy(&bytes, pixel + sieve.address, Width);
      std::memcpy(&limits, sieve.limits.data(), kLanes);
      above |= bytes > limits;
    }
    const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(above);
    return (low | high) != 0 || all_pass;
  }
};

class TracedFields : public Fields {
 public:
  TracedFields(const Executor& executor, std::vector<Stretch> stretches, const FieldsWanted& wanted)
      : executor_(executor), stretches_(std::move(stretches)), values_(wanted.count) {
    for (const Stretch& stretch : stretches_) {
      terms_.resize(std::max(terms_.size(), stretch.recipe.terms.size()));
      for (const uint32_t result : stretch.recipe.results)
        holds_logits_ |=
            wanted.are_scores &&
            std::ranges::any_of(*stretch.recipe.terms[result].table, is_no_probability);
    }
  }

  std::span<const float> read(size_t prediction) override {
    const Stretch& stretch = *std::ranges::upper_bound(stretches_, prediction, {}, &Stretch::end);
    stretch.recipe.evaluate(executor_.program(), executor_.arena(),
                            static_cast<int64_t>(prediction - stretch.first), terms_.data());
    std::ranges::transform(stretch.recipe.results, values_.begin(),
                           [&](uint32_t term) { return terms_[term]; });
    return values_;
  }

  void screen(float least, std::vector<uint32_t>& predictions) override {
    for (Stretch& stretch : stretches_) {
      if (least != sieved_for_) stretch.set_sieves(least);
      const std::byte* pixel = executor_.arena();
      for (size_t prediction = stretch.first; prediction < stretch.end;
           ++prediction, pixel += stretch.lanes) {
        if (stretch.lanes == kLanes ? stretch.passes<kLanes>(pixel)
                                    : stretch.passes<kLanes / 2>(pixel))
          predictions.push_back(prediction);
      }
    }
    sieved_for_ = least;
  }

  bool holds_logits() override { return holds_logits_; }

 private:
  const Executor& executor_;
  std::vector<Stretch> stretches_;
  std::vector<float> terms_, values_;
  float sieved_for_ = NAN;
  bool holds_logits_ = false;
};

std::optional<Stretch> stretch_from(Tail& tail, const FieldsWanted& wanted, size_t first) {
  const auto recipe_of = [&](size_t prediction) {
    std::vector<int64_t> elements(wanted.count);
    for (size_t field = 0; field < wanted.count; ++field)
      elements[field] =
          static_cast<int64_t>(wanted.table.from_prediction(prediction).from_field(field).first);
    return tail.trace(wanted.table.output, elements);
  };
  std::optional<Recipe> recipe = recipe_of(first);
  if (!recipe) return std::nullopt;
  const std::optional<Recipe> next =
      first + 1 < wanted.predictions ? recipe_of(first + 1) : std::nullopt;
  for (size_t i = 0; next && i < std::min(recipe->terms.size(), next->terms.size()); ++i)
    recipe->terms[i].step = next->terms[i].address - recipe->terms[i].address;
  // Views move elements at even steps, so a recipe that has stopped holding does not hold again.
  size_t last = first;
  for (size_t end = wanted.predictions; end - last > 1;) {
    const size_t middle = (last + end) / 2;
    const std::optional<Recipe> there = recipe_of(middle);
    (there && recipe->leads_to(*there, static_cast<int64_t>(middle - first)) ? last : end) = middle;
  }
  const int64_t lanes = recipe->terms[recipe->results.at(0)].step == kLanes ? kLanes : kLanes / 2;
  const auto can_sieve = [&](uint32_t result) {
    const Term& term = recipe->terms[result];
    return term.kind == Term::Kind::kByte && (term.step == lanes || last == first);
  };
  if (wanted.are_scores && !std::ranges::all_of(recipe->results, can_sieve)) return std::nullopt;
  return Stretch{.first = first, .end = last + 1, .recipe = std::move(*recipe), .lanes = lanes};
}

}  // namespace

std::unique_ptr<Fields> traced_fields(Tail& tail, const Executor& executor,
                                      const FieldsWanted& wanted) {
  std::vector<Stretch> stretches;
  for (size_t first = 0; first < wanted.predictions; first = stretches.back().end) {
    std::optional<Stretch> stretch = stretch_from(tail, wanted, first);
    if (!stretch || stretches.size() == kMostStretches) return nullptr;
    stretches.push_back(std::move(*stretch));
  }
  return std::make_unique<TracedFields>(executor, std::move(stretches), wanted);
}

}  // namespace knap::vision
