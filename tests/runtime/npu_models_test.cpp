// Whole models, compiled for the RK3588, on fakes of both kernels.
#include <gtest/gtest.h>

#include <sstream>

#include "tests/support/fake_kernel.h"
#include "tests/support/npu_model.h"
#include "tests/support/temporary_folder.h"
#include "tools/pipeline.h"

namespace knap::test {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<float> numbers(const std::string& text) {
  std::vector<float> values;
  for (const std::string& part : split(text, ',')) values.push_back(std::stof(part));
  return values;
}

// The table's columns are file, inputs, mean, deviation and colour order.
tools::CompileOptions options_for(const std::string& data, const std::string& file) {
  std::ifstream table(data + "/models/models.tsv");
  for (std::string line; std::getline(table, line);) {
    const std::vector<std::string> columns = split(line, '\t');
    if (columns.at(0) != file) continue;
    tools::CompileOptions options{.model = data + "/models/" + file, .target = "rk3588"};
    for (const std::string& size : split(columns[1].substr(columns[1].rfind(':') + 1), 'x'))
      options.import.input_shapes[""].push_back(std::stoll(size));
    options.image = {numbers(columns[2]), numbers(columns[3]),
                     columns[4] == "BGR" ? fb::Color::Bgr : fb::Color::Rgb};
    return options;
  }
  throw std::runtime_error(file + " is not in models.tsv");
}

class NpuModels : public testing::TestWithParam<std::string> {};

TEST_P(NpuModels, EqualTheCpuOnBothKernels) {
  const char* data = std::getenv("KNAPPER_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "KNAPPER_TEST_DATA is not set";
  const TemporaryFolder folder;
  const std::set<std::filesystem::path> pictures(
      std::filesystem::directory_iterator(std::filesystem::absolute(data) / "images/calibration"),
      {});
  tools::CompileOptions options = options_for(data, GetParam() + ".onnx");
  options.calibration = folder.write("pictures.txt", pictures.begin()->string() + "\n");
  Log log;
  const auto program = Program::from_memory(tools::compile(options, log).blob.bytes());
  const std::vector<std::byte> expected = run_on_cpu(program, 1);

  for (const Driver driver : {Driver::kRocket, Driver::kRknpu}) {
    const auto kernel = make_fake_kernel(driver);
    // The check triples the simulator's work, and is the same for both.
    Executor executor(program, 1, kernel->policy(true, driver == Driver::kRknpu));
    EXPECT_TRUE(run_on_noise(executor, 1) == expected) << executor.device_name();
    EXPECT_GT(kernel->jobs, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Int8, NpuModels,
                         testing::Values("yolov5n", "yolov5-focus-random", "yolox-nano",
                                         "mobilenet-v1-025", "yunet"),
                         [](const auto& model) {
                           std::string label = model.param;
                           std::ranges::replace(label, '-', '_');
                           return label;
                         });

}  // namespace
}  // namespace knap::test
