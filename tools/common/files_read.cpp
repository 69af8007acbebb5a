#include "tools/common/files_read.h"

#include <set>

#include "quantize/samples/sample_list.h"
#include "quantize/scheme/ranges_file.h"

namespace knap::tools {
namespace {

// Whoever uses the file says what is wrong with it, and nobody may.
void as_far_as_readable(const auto& read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.status() == KNAP_ERROR_MEMORY) throw;
  }
}

}  // namespace

std::vector<std::string> files_read(const import::SourceFiles& source,
                                    const CompileOptions& options, const std::string& dataset) {
  std::vector<std::string> files = source.paths;
  for (const std::string& samples : std::set{options.calibration, dataset}) {
    if (samples.empty()) continue;
    files.push_back(samples);
    as_far_as_readable([&] {
      for (const auto& sample : quantize::list_samples(samples, source.free_inputs))
        files.insert(files.end(), sample.begin(), sample.end());
    });
  }
  if (!options.load_ranges.empty()) {
    files.push_back(options.load_ranges);
    as_far_as_readable([&] {
      if (const auto weights = quantize::weights_named_by(options.load_ranges))
        files.push_back(*weights);
    });
  }
  return files;
}

}  // namespace knap::tools
