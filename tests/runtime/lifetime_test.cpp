// What a model and an instance outlive: their file, and a fork.
#include <gmock/gmock.h>

#include <filesystem>

#include "knapper/knapper.hpp"
#include "tests/support/graphs.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

// Its table of several pages is read from the constants in every run.
class Lifetime : public testing::Test {
 protected:
  static constexpr int64_t kCount = 40'000;

  static std::string blob_adding(float addend) {
    ir::Graph graph;
    std::vector<float> table(kCount, addend);
    table[0] = 0;
    const auto x = graph.add_input({"x"}, {Type::F32, {kCount}});
    graph.add_output({"y", ir::binary(graph, fb::BinaryKind::Add, x, ir::constant(graph, table))});
    const Buffer blob = blob_of(graph);
    return {blob.as<char>(), blob.bytes().size()};
  }

  // The last output, or minus the status.
  static float result_of(const knapper::Instance& instance) {
    std::vector<float> x(kCount, 1), y(kCount);
    const knap_input input{x.data(), sizeof(float) * kCount};
    const knap_output output{y.data(), sizeof(float) * kCount};
    const knap_status status = knap_run(instance.get(), &input, 1, &output, 1);
    return status == KNAP_OK ? y.back() : -static_cast<float>(status);
  }

  const knap_options options{sizeof(knap_options), 3};
  TemporaryFolder folder;
  std::string path = folder.write("model.knap", blob_adding(2));
  knapper::Model model = knapper::Model::from_file(path);
};

TEST_F(Lifetime, AModelOutlivesItsFile) {
  const knapper::Instance instance(model);
  std::ofstream(path) << blob_adding(5);
  EXPECT_EQ(result_of(instance), 3);
  EXPECT_EQ(result_of(knapper::Instance(knapper::Model::from_file(path))), 6);
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(result_of(knapper::Instance(model)), 3);
}

TEST_F(Lifetime, AHugeFileOfAnotherKindIsNotRead) {
  folder.write("model.knap", "a video");
  std::filesystem::resize_file(path, uint64_t{1} << 40);
  knap_model* other = nullptr;
  EXPECT_EQ(knap_model_load_file(path.c_str(), &other), KNAP_ERROR_MODEL);
  EXPECT_THAT(knap_last_error(), testing::HasSubstr("not a .knap file"));
}

TEST_F(Lifetime, AnInstanceIsRefusedAfterAFork) {
  auto inherited = std::make_unique<knapper::Instance>(model, options);
  ASSERT_EQ(result_of(*inherited), 3);
  const auto in_child = [&] {
    alarm(20);
    const int64_t* shape = nullptr;
    size_t rank = 0;
    const bool refused = result_of(*inherited) == -float{KNAP_ERROR_ARGUMENT} &&
                         knap_instance_output_shape(inherited->get(), 0, &shape, &rank) != KNAP_OK;
    std::fputs(knap_last_error(), stderr);
    inherited.reset();
    std::_Exit(refused && result_of(knapper::Instance(model, options)) == 3 ? 0 : 1);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "created before fork");
  EXPECT_EQ(result_of(*inherited), 3);
}

}  // namespace
}  // namespace knap::test
