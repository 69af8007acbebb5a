#include "quantize/analysis/measures.h"

#include <cmath>

#include "quantize/analysis/rows.h"

namespace knap::quantize {
namespace {

constexpr int64_t kShortestEmbedding = 64;
// Cosines of 0.999 and 0.99.
constexpr Limits kEmbeddingLimits{0.045, 0.14};

// The distance between unit vectors is sqrt(2 - 2 * cosine).
Measure embedding_measure(const Rows& rows) {
  const auto tally = [rows](Values actual, Values exact) {
    Tally sums;
    for (int64_t row = 0; row < rows.count; ++row) {
      double product = 0, got = 0, wanted = 0;
      for (int64_t c = 0; c < rows.size; ++c) {
        const double a = rows.at(actual, row, c), e = rows.at(exact, row, c);
        product += a * e;
        got += a * a;
        wanted += e * e;
      }
      if (!std::isnormal(wanted)) continue;
      sums.part += got == 0 ? 2 : std::max(2 - 2 * product / std::sqrt(got * wanted), 0.0);
      sums.whole += 1;
    }
    return sums;
  };
  return {"of a radian between the embeddings", kEmbeddingLimits, tally,
          [](double ratio) { return std::sqrt(ratio); }};
}

}  // namespace

std::vector<Measure> measures_for(const ir::Graph& graph, ir::ValueId output,
                                  const std::vector<Values>& samples) {
  const Shape& shape = graph[output].shape;
  if (shape.rank() == 0 || shape.count() == 0) return {};
  if (std::optional<Measure> classes = class_measure(graph, output, samples))
    return {std::move(*classes)};
  std::vector<Measure> detections = detection_measures(shape, samples);
  if (!detections.empty() || shape.rank() != 2 ||
      shape[1] < std::max(kShortestEmbedding, shape[0] + 1))
    return detections;
  const auto is_signed = [](Values values) { return std::ranges::min(values) < 0; };
  if (!std::ranges::all_of(samples, is_signed)) return {};
  return {embedding_measure(Rows(shape, 1))};
}

}  // namespace knap::quantize
