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
                                   const Calibration& data, Log& log) {
  const SampleList listed = list_samples(path, graph.inputs().size());
  const auto ports = input_ports(graph);
  std::multimap<std::vector<uint32_t>, Sample> by_content;
  for (const std::vector<std::string>& files : listed) {
    log.progress("reading samples", by_content.size(), listed.size());
    std::vector<uint32_t> checksums;
    Sample sample{files, {}};
    for (const io::Array& array : read_inputs(data, files, ports)) {
      const std::string& file = files[checksums.size()];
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

Calibration ordered_samples(const std::string& path, const ir::Graph& graph,
                            const import::ImageOptions& options, Log& log) {
  Calibration data{{}, options};
  for (const Sample& sample : survey_samples(path, graph, data, log))
    data.samples.push_back(sample.files);
  fill_batches(data, graph);
  return data;
}

void fill_batches(Calibration& data, const ir::Graph& graph) {
  size_t batch = SIZE_MAX;
  for (const auto& port : input_ports(graph))
    batch = std::min<size_t>(batch, picture_axis(*port) ? port->shape[0] : 1);
  const auto has_array = [](const auto& files) { return std::ranges::any_of(files, &is_npy); };
  if (batch == 1 || batch == SIZE_MAX || std::ranges::any_of(data.samples, has_array)) return;
  SampleList batches((data.samples.size() + batch - 1) / batch);
  for (size_t i = 0; i < data.samples.size(); ++i)
    std::ranges::copy(data.samples[i], std::back_inserter(batches[i % batches.size()]));
  data.samples = std::move(batches);
  data.measured.clear();
}

}  // namespace knap::quantize
