#include "tools/common/outputs.h"

#include "quantize/scheme/ranges_file.h"
#include "support/write_file.h"

namespace knap::tools {

io::FileGuard check_outputs(const std::vector<std::string>& inputs, const CompileOptions& options,
                            std::vector<Output> outputs) {
  io::FileGuard files(inputs);
  outputs.push_back({"--save-ranges", options.save_ranges});
  for (const auto& [flag, path] : outputs) {
    if (path.empty()) continue;
    files.claim(path, flag);
    io::check_writable(path);
  }
  if (!options.save_ranges.empty())
    files.claim(quantize::weights_path_for(options.save_ranges), "--save-ranges");
  return files;
}

}  // namespace knap::tools
