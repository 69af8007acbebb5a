// ONNX files through inspect, simplify, and a compile and load for both targets. Any of them may
// refuse a file. Once the importer has accepted it, only a stated limit may refuse the compile.
// import_seeds.py writes the first corpus.
#include "compiler/import/summary.h"
#include "compiler/simplify/simplify.h"
#include "runtime/program.h"
#include "tests/fuzz/onnx_mutator.h"
#include "tests/support/temporary_folder.h"
#include "tools/pipeline.h"

namespace knap::fuzz {
namespace {

// So low that a slow run, or a large allocation, is work that the budget has missed.
constexpr ir::Limits kLimits{
    .constant_bytes = 8 << 20, .loaded_bytes = 32 << 20, .steps = 4'000'000, .values = 3000};

// The model's version number stands for the flags.
tools::CompileOptions options_for(const std::string& path, int64_t version) {
  tools::CompileOptions options;
  options.model = path;
  options.import.limits = kLimits;
  if ((version & 1) != 0) options.image.mean = {1, 2, 3};
  options.proven_only = (version & 2) != 0;
  options.no_optimize = (version & 6) == 4;
  return options;
}

bool compiles(tools::CompileOptions options, const char* target) {
  bool imported = false;
  options.target = target;
  options.after_stage = [&](std::string_view stage, const ir::Graph&) {
    imported |= stage == "image inputs";
  };
  try {
    Log quiet;
    program_of(Model::from_memory(tools::compile(options, quiet).blob.bytes()));
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.starts_with("internal error") ||
        (imported && message.find("limit") == std::string_view::npos))
      throw;
    return false;
  }
}

void try_file(std::string_view bytes) {
  static const test::TemporaryFolder kFolder;
  static const std::string kExternalData = kFolder.write("weights.bin", std::string(4096, '\1'));
  onnx::ModelProto model;
  model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  const auto options = options_for(kFolder.write("model.onnx", bytes), model.model_version());
  const bool accepted = compiles(options, "cpu");
  if (accepted) compiles(options, "rk3588");
  try {
    Log quiet;
    if (accepted)
      simplify::simplify_onnx(options.model, kFolder.path("out.onnx"), options.import, quiet);
    if (bytes.size() % 8 == 0) import::summarize_onnx(options.model, kLimits);
  } catch (const Error&) {
    // A refusal.
  }
}

size_t store(const onnx::ModelProto& model, uint8_t* data, size_t max_size) {
  const std::string bytes = model.SerializeAsString();
  if (bytes.size() > max_size) return 0;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

onnx::ModelProto parsed(const uint8_t* data, size_t size) {
  onnx::ModelProto model;
  model.ParseFromArray(data, static_cast<int>(size));
  return model;
}

}  // namespace
}  // namespace knap::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  knap::fuzz::try_file({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  onnx::ModelProto model = knap::fuzz::parsed(data, size);
  knap::fuzz::mutate(model, seed);
  const size_t changed = knap::fuzz::store(model, data, max_size);
  return changed > 0 ? changed : size;
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size, uint8_t* out,
                                            size_t max_size, unsigned seed) {
  onnx::ModelProto model = knap::fuzz::parsed(first, first_size);
  // libFuzzer asks for this as often as for a mutation, which is the better use of the time.
  if (seed % 4 != 0) return 0;
  knap::fuzz::chain(model, knap::fuzz::parsed(second, second_size), seed);
  return knap::fuzz::store(model, out, max_size);
}
// NOLINTEND(readability-identifier-naming)
