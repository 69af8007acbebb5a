#include "quantize/sample_order.h"

#include "runtime/format/container.h"

namespace knap::quantize {

SampleList ordered_samples(const std::string& path, const ir::Graph& graph,
                           const import::ImageOptions& options, Log& log) {
  const SampleList listed = list_samples(path, graph.inputs().size());
  std::multimap<std::vector<uint32_t>, std::vector<std::string>> by_content;
  for (const std::vector<std::string>& files : listed) {
    log.progress("reading samples", by_content.size(), listed.size());
    std::vector<uint32_t> checksums;
    for (const ir::Port& input : graph.inputs()) {
      const fb::PortT port{.name = input.name,
                           .type = graph[input.value].type,
                           .shape = graph[input.value].shape.vector(),
                           .color = input.color};
      checksums.push_back(crc32(read_sample(files[checksums.size()], port, options).data.bytes()));
    }
    by_content.emplace(checksums, files);
  }
  log.progress("reading samples", listed.size(), listed.size());
  SampleList samples;
  for (const auto& [checksums, files] : by_content) samples.push_back(files);
  return samples;
}

}  // namespace knap::quantize
