// Whole models, compiled for the RK3588, on fakes of both kernels.
#include <gmock/gmock.h>

#include <sstream>

#include "runtime/io/npy.h"
#include "tests/support/fake_kernel.h"
#include "tests/support/graphs.h"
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
  options.pure_int8 = true;
  Log log;
  const auto program = program_of(Model::from_memory(tools::compile(options, log).blob.bytes()));
  const std::vector<std::byte> expected = run_on_cpu(program, 1);

  for (const Driver driver : {Driver::kRocket, Driver::kRknpu}) {
    const auto kernel = make_fake_kernel(driver);
    // The check multiplies the simulator's work.
    const bool in_full = std::getenv("KNAPPER_FULL_NPU_CHECK") != nullptr;
    kernel->check_runs = in_full ? npu::kUsualCheckRuns : 1;
    const bool check = in_full || driver == Driver::kRknpu || GetParam() == "yolov5n";
    Executor executor(program, 1, kernel->policy(false, check));
    const int jobs_at_load = kernel->jobs;
    EXPECT_TRUE(run_on_noise(executor, 1) == expected) << executor.device_name();
    EXPECT_THAT(executor.warnings(), testing::IsEmpty());
    EXPECT_EQ(kernel->time_outs, 0);
    RecordProperty(join_text(executor.device_name(), "_jobs_at_load"), jobs_at_load);
    RecordProperty(join_text(executor.device_name(), "_jobs_in_a_run"),
                   kernel->jobs - jobs_at_load);
    EXPECT_GT(kernel->jobs, jobs_at_load);
    for (size_t index = 0; index < program->plan().steps.size(); ++index) {
      const fb::StepT& step = *program->plan().steps[index];
      const bool kept_off = driver == Driver::kRocket && step.op.type == fb::Op::Pool;
      EXPECT_EQ(executor.on_npu(index), step.npu != nullptr && !kept_off) << step.name;
      EXPECT_THAT(step.cpu_reason, testing::Not(testing::HasSubstr("would hang")));
    }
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

// For INT8 files from `bench/zoo.py --keep`.
TEST(NpuZoo, EqualsTheCpuOnBothKernels) {
  const char* folder = std::getenv("KNAPPER_ZOO_FILES");
  if (folder == nullptr) GTEST_SKIP() << "KNAPPER_ZOO_FILES is not set";
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (!file.path().string().ends_with(".int8.knap")) continue;
    ++files;
    const auto program = program_of(Model::from_file(file.path()));
    const std::vector<std::byte> expected = run_on_cpu(program, 1);
    for (const auto& kernel : usable_kernels(program->model().target())) {
      Executor executor(program, 1, kernel->policy(true, false));
      EXPECT_TRUE(run_on_noise(executor, 1) == expected)
          << file << " on " << executor.device_name();
      EXPECT_GT(kernel->jobs, 0);
      std::cout << file << ": " << kernel->jobs << " job(s) on " << executor.device_name() << "\n";
    }
  }
  EXPECT_GT(files, 0);
}

TEST(NpuCores, ShareAFrameOnRknpuAndTakeTurnsOnRocket) {
  const auto demo = std::filesystem::path(__FILE__).parent_path() / "../../apps/yolov5/demo";
  tools::CompileOptions options{.model = demo / "shapes.onnx", .target = "rk3588"};
  options.image = {{0, 0, 0}, {255, 255, 255}, fb::Color::Rgb};
  options.calibration = demo / "scene.jpg";
  options.pure_int8 = true;
  options.quick = true;
  options.cores = 3;
  Log log;
  const auto program = program_of(Model::from_memory(tools::compile(options, log).blob.bytes()));
  for (const Driver driver : {Driver::kRocket, Driver::kRknpu}) {
    const auto kernel = make_fake_kernel(driver);
    Executor executor(program, 1, kernel->policy(true, true));
    for (const uint64_t seed : {1, 2})
      EXPECT_TRUE(run_on_noise(executor, seed) == run_on_cpu(program, seed))
          << executor.device_name();
    EXPECT_THAT(executor.warnings(), testing::IsEmpty());
    EXPECT_EQ(kernel->cores_used.size(), driver == Driver::kRknpu ? 3U : 1U);
  }
}

TEST(NpuCrossings, SynchroniseLittleInFp16Yolov5n) {
  const char* data = std::getenv("KNAPPER_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "KNAPPER_TEST_DATA is not set";
  Log log;
  const auto program = program_of(
      Model::from_memory(tools::compile(options_for(data, "yolov5n.onnx"), log).blob.bytes()));
  for (const Driver driver : {Driver::kRocket, Driver::kRknpu}) {
    const auto kernel = make_fake_kernel(driver);
    Executor executor(program, 1, kernel->policy(true, false));
    const int64_t bytes_at_load = kernel->synced_bytes, syncs_at_load = kernel->syncs;
    run_on_noise(executor, 1);
    EXPECT_LT(kernel->synced_bytes - bytes_at_load, 2 * program->plan().arena_bytes);
    RecordProperty(join_text(executor.device_name(), "_synced"),
                   join_text(kernel->synced_bytes - bytes_at_load, " bytes in ",
                             kernel->syncs - syncs_at_load, " requests"));
  }
}

TEST(NpuReleasedBlob, GivesItsTwinsResultsOnBothKernels) {
  const auto folder = std::filesystem::path(__FILE__).parent_path() / "../compatibility/0.1";
  const auto program = program_of(Model::from_file(folder / "rk3588.knap"));
  std::vector<io::Array> inputs;
  for (const auto& port : program->plan().inputs)
    inputs.push_back(io::read_input(folder / join_text("input_", inputs.size(), ".npy"), *port));
  const auto outputs_of = [&](Executor& executor) {
    std::vector<io::Array> outputs = io::arrays_for(program->plan().outputs);
    io::run(executor, inputs, outputs);
    std::vector<std::vector<float>> values;
    for (io::Array& output : outputs)
      values.push_back(values_of<float>(io::converted(std::move(output), Type::F32)));
    return values;
  };
  Executor twins(program, 1);
  const auto expected = outputs_of(twins);
  for (const Driver driver : {Driver::kRocket, Driver::kRknpu}) {
    const auto kernel = make_fake_kernel(driver);
    Executor executor(program, 1, kernel->policy(true, true));
    const auto actual = outputs_of(executor);
    for (size_t index = 0; index < expected.size(); ++index)
      EXPECT_THAT(actual[index], testing::Pointwise(testing::FloatEq(), expected[index]));
    EXPECT_STRNE(executor.device_name(), "cpu");
  }
}

}  // namespace
}  // namespace knap::test
