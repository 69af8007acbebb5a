#include "compiler/import/source_files.h"

#include "compiler/import/external_data.h"
#include "compiler/import/input_cuts.h"
#include "compiler/import/input_values.h"

namespace knap::import {

SourceFiles source_files(const OnnxFile& file, const Options& options) {
  SourceFiles files{{file.path}};
  std::ranges::copy(options.user_operators.function_files, std::back_inserter(files.paths));
  for (const auto& [name, value] : options.input_values) {
    if (names_a_file(value)) files.paths.push_back(value);
  }
  for (const auto& input : inputs_after_cut(file.model->graph(), options))
    files.free_inputs += options.input_values.contains(input.name()) ? 0 : 1;
  std::ranges::move(in_context([&] { return file.path; }, [&] { return external_paths(file); }),
                    std::back_inserter(files.paths));
  return files;
}

}  // namespace knap::import
