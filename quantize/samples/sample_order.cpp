#include "quantize/samples/sample_order.h"

#include <cmath>

#include "runtime/format/container.h"

namespace knap::quantize {
namespace {

template <class T>
Extent extent_as(const io::Array& array) {
  Extent extent;
  double lowest = HUGE_VAL, highest = -HUGE_VAL;
  for (const double value : std::span(array.data.as<T>(), array.type.shape.count())) {
    extent.has_nan |= std::isnan(value);
    if (!std::isfinite(value)) continue;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    if constexpr (std::is_floating_point_v<T>) extent.whole &= value == std::nearbyint(value);
  }
  if (lowest <= highest) {
    extent.peak = std::max(-lowest, highest);
    extent.spread = highest - lowest;
  }
  return extent;
}

Extent extent_of(const io::Array& array) {
  if (array.type.type == Type::U8) return extent_as<uint8_t>(array);
  if (array.type.type == Type::F32) return extent_as<float>(array);
  if (array.type.type == Type::F64) return extent_as<double>(array);
  if (array.type.type != Type::F16) return {};
  io::Array copy(array.type);
  std::ranges::copy(array.data.bytes(), copy.data.data());
  return extent_as<float>(io::converted(std::move(copy), Type::F32));
}

}  // namespace

int size_of(std::span<const Extent> extents) {
  double octaves = 0;
  for (const Extent& extent : extents)
    octaves += std::isnormal(extent.spread) ? std::log2(extent.spread) : 0;
  return static_cast<int>(std::lround(4 * octaves));
}

int size_of(std::span<const io::Array> inputs) {
  std::vector<Extent> extents;
  for (const io::Array& input : inputs) extents.push_back(extent_of(input));
  return size_of(extents);
}

std::vector<Sample> survey_samples(const std::string& path, const ir::Graph& graph,
                                   const import::ImageOptions& options, Log& log) {
  const SampleList listed = list_samples(path, graph.inputs().size());
  std::multimap<std::vector<uint32_t>, Sample> by_content;
  for (const std::vector<std::string>& files : listed) {
    log.progress("reading samples", by_content.size(), listed.size());
    std::vector<uint32_t> checksums;
    Sample sample{files, {}};
    for (const ir::Port& input : graph.inputs()) {
      const fb::PortT port{.name = input.name,
                           .type = graph[input.value].type,
                           .shape = graph[input.value].shape.vector(),
                           .color = input.color};
      const std::string& file = files[checksums.size()];
      const io::Array array = read_sample(file, port, options);
      checksums.push_back(crc32(array.data.bytes()));
      sample.extents.push_back(extent_of(array));
      require(!sample.extents.back().has_nan, file,
              ": the sample holds NaN; mend it, or take it out");
    }
    by_content.emplace(checksums, std::move(sample));
  }
  log.progress("reading samples", listed.size(), listed.size());
  std::vector<Sample> samples;
  for (auto& [checksums, sample] : by_content) samples.push_back(std::move(sample));
  return samples;
}

SampleList ordered_samples(const std::string& path, const ir::Graph& graph,
                           const import::ImageOptions& options, Log& log) {
  SampleList files;
  for (const Sample& sample : survey_samples(path, graph, options, log))
    files.push_back(sample.files);
  return files;
}

}  // namespace knap::quantize
