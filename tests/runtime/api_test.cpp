// The C API, and the checks that a blob goes through behind it.
#include <thread>

#include "compiler/plan/assemble.h"
#include "knapper/knapper.hpp"
#include "runtime/format/container.h"
#include "tests/support/allocations.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr size_t kBytes = 6 * sizeof(float);

// y = (x + c) * x, with the sum in the arena.
plan::Assembly small_assembly() {
  ir::Graph graph;
  graph.metadata.emplace_back("author", "someone");
  const auto x = graph.add_input({"x"}, {Type::F32, {2, 3}});
  const auto sum = ir::binary(graph, fb::BinaryKind::Add, x, ir::constant<float>(graph, {1, 2, 3}));
  graph.add_output({"y", ir::binary(graph, fb::BinaryKind::Mul, sum, x)});
  return plan::assemble(graph, false);
}

Buffer small_blob() { return plan::write_blob(small_assembly()); }

knapper::Model load(const Buffer& blob) {
  return knapper::Model::from_memory(blob.data(), blob.size());
}

knap_status try_load(const void* data, size_t bytes) {
  knap_model* model = nullptr;
  const knap_status status = knap_model_load_memory(data, bytes, &model);
  EXPECT_EQ(model != nullptr, status == KNAP_OK);
  knap_model_free(model);
  return status;
}

// Empty unless the blob is refused as damaged.
std::string refusal(const Buffer& blob) {
  return try_load(blob.data(), blob.size()) == KNAP_ERROR_MODEL ? knap_last_error() : "";
}

void expect_right_result(knapper::Instance& instance, float value) {
  const std::vector<float> x(6, value);
  std::vector<float> y(6);
  instance.run({{x.data(), kBytes}}, {{y.data(), kBytes}});
  for (size_t i = 0; i < y.size(); ++i)
    EXPECT_EQ(y[i], (value + static_cast<float>(i % 3 + 1)) * value);
}

TEST(Crc32, GivesTheStandardCheckValue) {
  EXPECT_EQ(crc32(std::as_bytes(std::span("123456789", 9))), 0xcbf43926U);
}

TEST(Crc32, MatchesBitwiseDivisionAtEveryLength) {
  const auto bytes = Random(1).integers<uint8_t>(100, 0, 255);
  uint32_t remainder = ~0U;
  for (size_t length = 0; length < bytes.size(); ++length) {
    ASSERT_EQ(crc32(std::as_bytes(std::span(bytes.data(), length))), ~remainder) << length;
    remainder ^= bytes[length];
    for (int bit = 0; bit < 8; ++bit) remainder = remainder / 2 ^ remainder % 2 * 0xedb88320U;
  }
}

TEST(Blob, EveryTruncationIsRefused) {
  const Buffer blob = small_blob();
  ASSERT_EQ(try_load(blob.data(), blob.size()), KNAP_OK);
  for (int64_t size = 0; size < blob.size(); ++size) {
    ASSERT_EQ(try_load(blob.data(), size), KNAP_ERROR_MODEL) << size;
    if (size < std::ssize(kMagic)) continue;
    ASSERT_THAT(knap_last_error(), HasSubstr("truncated")) << size;
  }
}

TEST(Blob, EveryChangeOfOneByteIsRefused) {
  const Buffer blob = small_blob();
  for (int64_t at = 0; at < blob.size(); ++at) {
    for (int change = 1; change < 256; ++change) {
      blob.data()[at] ^= static_cast<std::byte>(change);
      ASSERT_NE(try_load(blob.data(), blob.size()), KNAP_OK) << "byte " << at << " ^ " << change;
      blob.data()[at] ^= static_cast<std::byte>(change);
    }
  }
}

TEST(Blob, ANewerFormatNamesBothVersions) {
  const Buffer blob = small_blob();
  blob.as<Header>()->version = kFormatVersion + 6;
  EXPECT_EQ(try_load(blob.data(), blob.size()), KNAP_ERROR_VERSION);
  EXPECT_THAT(knap_last_error(), HasSubstr(join_text("in format ", kFormatVersion + 6)));
  EXPECT_THAT(knap_last_error(), HasSubstr(join_text("up to format ", kFormatVersion)));
}

TEST(Blob, HeaderOffsetsAreCheckedDespiteAValidChecksum) {
  for (uint64_t Header::*field : {&Header::program_bytes, &Header::constants_offset}) {
    for (const uint64_t value : {uint64_t{0}, uint64_t{65}, uint64_t{1} << 20, ~uint64_t{63}}) {
      const Buffer blob = small_blob();
      blob.as<Header>()->*field = value;
      blob.as<Header>()->checksum = file_checksum(blob.bytes());
      EXPECT_THAT(refusal(blob), HasSubstr("malformed")) << value;
    }
  }
}

// For programs that the object API cannot write.
std::string refusal_of(flatbuffers::FlatBufferBuilder& builder,
                       flatbuffers::Offset<fb::Plan> plan) {
  fb::FinishModelBuffer(builder, fb::CreateModel(builder, 0, 0, 0, builder.CreateVector(&plan, 1)));
  const auto bytes =
      static_cast<uint64_t>(round_up(sizeof(Header) + builder.GetSize(), kAlignment));
  const Buffer blob(static_cast<int64_t>(bytes));
  Header& header = *blob.as<Header>();
  header = {.file_bytes = bytes, .program_bytes = builder.GetSize(), .constants_offset = bytes};
  std::memcpy(&header + 1, builder.GetBufferPointer(), builder.GetSize());
  header.checksum = file_checksum(blob.bytes());
  return refusal(blob);
}

TEST(Blob, ListsMustBeAlignedAndNotShared) {
  const auto refusal_with = [](int tensors, bool aligned) {
    flatbuffers::FlatBufferBuilder builder;
    builder.PushElement<int64_t>(0);
    if (!aligned) builder.PushElement<int32_t>(0);
    for (int half = 0; half < 2 * kMaxRank; ++half) builder.PushElement<int32_t>(0);
    const flatbuffers::Offset<flatbuffers::Vector<int64_t>> shape = builder.PushElement(kMaxRank);
    std::vector<flatbuffers::Offset<fb::Tensor>> list(tensors);
    for (auto& tensor : list) tensor = fb::CreateTensor(builder, Type::U8, shape);
    return refusal_of(builder, fb::CreatePlan(builder, 0, 0, builder.CreateVector(list)));
  };
  EXPECT_EQ(refusal_with(1, true), "");
  EXPECT_THAT(refusal_with(1, false), HasSubstr("malformed"));
  EXPECT_THAT(refusal_with(20, true), HasSubstr("malformed"));
}

TEST(Blob, AnOperatorWithoutATypeIsRefused) {
  for (const fb::Op type : {fb::Op::NONE, static_cast<fb::Op>(200)}) {
    flatbuffers::FlatBufferBuilder builder;
    const auto step = fb::CreateStep(builder, 0, type, fb::CreateSelect(builder).Union());
    const auto steps = builder.CreateVector(&step, 1);
    EXPECT_THAT(refusal_of(builder, fb::CreatePlan(builder, 0, 0, 0, steps)), HasSubstr("unknown"));
  }
}

std::string refusal_after(FunctionRef<void(fb::PlanT&)> change) {
  plan::Assembly assembly = small_assembly();
  change(assembly.plan);
  return refusal(plan::write_blob(assembly));
}

TEST(Blob, TensorsMustLieInsideTheirSpace) {
  // One in each: input, constants, arena and output.
  ASSERT_EQ(small_assembly().plan.tensors.size(), 4);
  for (size_t i = 0; i < 4; ++i) {
    for (const uint64_t offset : {uint64_t{1}, uint64_t{56}, uint64_t{1} << 32, ~uint64_t{3}}) {
      EXPECT_THAT(refusal_after([&](fb::PlanT& plan) { plan.tensors[i]->offset = offset; }),
                  HasSubstr("outside its memory"))
          << "tensor " << i << " at " << offset;
    }
    for (const int64_t stride : {int64_t{-1}, int64_t{100}, INT64_MAX, INT64_MIN}) {
      const auto change = [&](fb::PlanT& plan) {
        plan.tensors[i]->strides.assign(plan.tensors[i]->shape.size(), stride);
      };
      EXPECT_THAT(refusal_after(change), HasSubstr("outside its memory"))
          << "tensor " << i << " by " << stride;
    }
  }
}

TEST(Blob, ItsMeaningIsChecked) {
  using Plan = fb::PlanT;
  EXPECT_THAT(refusal_after([](Plan& m) { m.arena_bytes = 8; }), HasSubstr("outside"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.arena_bytes = ~0ULL; }), HasSubstr("limit"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.tensors[0]->port = 1; }), HasSubstr("not exist"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.steps[0]->inputs[0] = 4; }), HasSubstr("not exist"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.steps[0]->outputs = {0}; }), HasSubstr("read-only"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.steps[0]->inputs = {0}; }), HasSubstr("1 inputs"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.steps[0]->op.Reset(); }), HasSubstr("unknown"));
  EXPECT_THAT(refusal_after([](Plan& m) { m.tensors[3]->shape = {3}; }), HasSubstr("not fit"));
}

TEST(CApi, DescribesTheModel) {
  const knapper::Model model = load(small_blob());
  EXPECT_EQ(model.input_count(), 1);
  EXPECT_EQ(model.output_count(), 1);
  EXPECT_STREQ(model.input(0).name, "x");
  const knap_tensor_info& output = model.output(0);
  EXPECT_STREQ(output.name, "y");
  EXPECT_EQ(output.type, KNAP_FLOAT32);
  EXPECT_EQ(output.bytes, kBytes);
  EXPECT_EQ(output.color, KNAP_COLOR_NONE);
  EXPECT_THAT(std::vector(output.shape, output.shape + output.rank), ElementsAre(2, 3));
  EXPECT_STREQ(model.metadata("author"), "someone");
  EXPECT_EQ(model.metadata("other"), nullptr);
}

TEST(CApi, LoadsAFileOrNamesIt) {
  const TemporaryFolder folder;
  const Buffer blob = small_blob();
  folder.write("a.knap", {blob.as<char>(), blob.bytes().size()});
  knapper::Instance instance(knapper::Model::from_file(folder.path("a.knap")));
  expect_right_result(instance, 2);
  knap_model* model = nullptr;
  EXPECT_EQ(knap_model_load_file(folder.path("b.knap").c_str(), &model), KNAP_ERROR_FILE);
  EXPECT_THAT(knap_last_error(), HasSubstr("b.knap"));
}

TEST(CApi, CopiesMemoryOfAnyAlignment) {
  const Buffer blob = small_blob();
  std::vector<std::byte> shifted(blob.size() + 1);
  std::memcpy(&shifted[1], blob.data(), blob.size());
  const auto model = knapper::Model::from_memory(&shifted[1], blob.size());
  std::memset(shifted.data(), 0, shifted.size());
  knapper::Instance instance(model);
  expect_right_result(instance, 3);
}

TEST(CApi, InstancesOutliveTheirModelAndRunSideBySide) {
  std::vector<knapper::Instance> instances;
  {
    const knapper::Model model = load(small_blob());
    for (int i = 0; i < 3; ++i) instances.emplace_back(model);
  }
  std::vector<std::jthread> threads;
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&, i] {
      for (int run = 0; run < 300; ++run) expect_right_result(instances[i], static_cast<float>(i));
    });
  }
}

TEST(CApi, RefusesNullsAndWrongIndices) {
  const knapper::Model model = load(small_blob());
  knap_model* loaded = nullptr;
  knap_instance* instance = nullptr;
  const knap_tensor_info* info = nullptr;
  const knap_options unset{};
  const knap_options too_many{sizeof too_many, kMaxThreads + 1};
  const knap_options no_device{sizeof no_device, 1, KNAP_DEVICE_CPU + 1};
  const knapper::Instance running(model);
  const int64_t* shape = nullptr;
  size_t rank = 0;
  const std::vector statuses = {knap_model_load_file(nullptr, &loaded),
                                knap_model_load_file("a.knap", nullptr),
                                knap_model_load_memory(nullptr, 1, &loaded),
                                knap_model_load_memory("", 1, nullptr),
                                knap_model_input(nullptr, 0, &info),
                                knap_model_input(model.get(), 0, nullptr),
                                knap_model_input(model.get(), 1, &info),
                                knap_model_output(model.get(), SIZE_MAX, &info),
                                knap_instance_create(nullptr, nullptr, &instance),
                                knap_instance_create(model.get(), nullptr, nullptr),
                                knap_instance_create(model.get(), &unset, &instance),
                                knap_instance_create(model.get(), &too_many, &instance),
                                knap_instance_create(model.get(), &no_device, &instance),
                                knap_instance_output_shape(nullptr, 0, &shape, &rank),
                                knap_instance_output_shape(running.get(), 1, &shape, &rank),
                                knap_instance_output_shape(running.get(), 0, nullptr, &rank),
                                knap_instance_output_shape(running.get(), 0, &shape, nullptr),
                                knap_run(nullptr, nullptr, 0, nullptr, 0)};
  EXPECT_THAT(statuses, testing::Each(KNAP_ERROR_ARGUMENT));
  EXPECT_THAT(knap_last_error(), HasSubstr("'instance' is null"));
  EXPECT_EQ(knap_model_input_count(nullptr), 0);
  EXPECT_EQ(knap_model_metadata(model.get(), nullptr), nullptr);
  EXPECT_EQ(knap_model_output_count(nullptr), 0);
  EXPECT_EQ(knap_instance_device(nullptr), nullptr);
  EXPECT_EQ(knap_instance_warning(nullptr, 0), nullptr);
  EXPECT_EQ(knap_instance_warning(running.get(), SIZE_MAX), nullptr);
  EXPECT_EQ(knap_model_load_memory("", SIZE_MAX, &loaded), KNAP_ERROR_MEMORY);
  knap_model_free(nullptr);
  knap_instance_free(nullptr);
}

TEST(CApi, RefusesWrongBuffersAndStaysUsable) {
  knapper::Instance instance(load(small_blob()));
  const Buffer memory(128);
  const knap_input in{memory.data(), kBytes};
  const knap_output out{memory.data() + 64, kBytes};
  const auto message = [&](const std::vector<knap_input>& inputs, knap_output output) {
    const knap_status status = knap_run(instance.get(), inputs.data(), inputs.size(), &output, 1);
    return std::string(status == KNAP_ERROR_ARGUMENT ? knap_last_error() : "");
  };
  EXPECT_THAT(message({}, out), HasSubstr("1 input(s), but 0"));
  EXPECT_THAT(message({in, in}, out), HasSubstr("1 input(s), but 2"));
  EXPECT_THAT(message({{in.data, 20}}, out), HasSubstr("24 bytes, not 20"));
  EXPECT_THAT(message({in}, {out.data, 28}), HasSubstr("output 'y'"));
  EXPECT_THAT(message({{nullptr, kBytes}}, out), HasSubstr("null"));
  EXPECT_THAT(message({{memory.data() + 1, kBytes}}, out), HasSubstr("aligned"));
  EXPECT_THAT(message({in}, {memory.data() + 20, kBytes}), HasSubstr("overlaps"));
  EXPECT_EQ(knap_run(instance.get(), nullptr, 1, &out, 1), KNAP_ERROR_ARGUMENT);
  expect_right_result(instance, 5);
}

TEST(CApi, ReportsTheRealShapeOfABoundedOutput) {
  ir::Graph graph;
  const auto x = graph.add_input({"x"}, {Type::U8, {2, 3}});
  const auto sizes = graph.add_input({"sizes"}, {Type::I64, {2}});
  graph.add_output({"y", graph.add(fb::TrimT{}, {x, sizes})});
  knapper::Instance instance(load(plan::write_blob(plan::assemble(graph, false))));
  const std::array<uint8_t, 6> padded{1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> real{2, 2};
  std::array<uint8_t, 6> y{};
  const auto run = [&] { instance.run({{&padded, 6}, {&real, sizeof real}}, {{&y, 6}}); };
  run();
  EXPECT_THAT(instance.output_shape(0), ElementsAre(2, 2));
  EXPECT_THAT(y, ElementsAre(1, 2, 4, 5, 0, 0));
  EXPECT_THROW(instance.output_shape(1), knapper::Error);
  real = {3, 1};
  EXPECT_THROW(run(), knapper::Error);
  EXPECT_THAT(instance.output_shape(0), ElementsAre(2, 2));
}

TEST(CApi, ARunAllocatesNothing) {
  Random random(1);
  ir::Graph graph;
  const auto pixels = graph.add_input({"pixels"}, {Type::U8, {1, 64, 64, 3}});
  auto x = graph.add(
      fb::ImageT{
          .type = Type::F32, .mean = {0, 0, 0}, .deviation = {9, 9, 9}, .pads = {0, 0, 0, 0}},
      {pixels});
  x = add_conv(graph, random, x, 20, 3);
  x = ir::concat(graph, {x, ir::unary(graph, x, fb::UnaryKind::Silu)}, 1);
  x = graph.add(fb::PoolT{.kernel = {2, 2},
                          .strides = {2, 2},
                          .dilations = {1, 1},
                          .pads = {0, 0, 0, 0},
                          .output = {32, 32}},
                {x});
  x = ir::binary(graph, fb::BinaryKind::Mul, x, ir::transpose(graph, x, {0, 1, 3, 2}));
  x = ir::remap(graph, x, {{}, {}, {0, 0, 5, -1}, {}});
  x = ir::gather(graph, x, ir::constant<int64_t>(graph, {3, 1}), 1);
  graph.add_output({"y", graph.add(fb::QuantizeT{.quant = {0.5F, 0}}, {x})});
  const knapper::Model model = load(blob_of(graph, false));
  for (const uint32_t threads : {1, 3}) {
    const int64_t at_start = allocation_count();
    const Buffer in(static_cast<int64_t>(model.input(0).bytes));
    const Buffer out(static_cast<int64_t>(model.output(0).bytes));
    ASSERT_EQ(allocation_count(), at_start + 2);
    const knapper::Instance instance(model, {sizeof(knap_options), threads});
    const knap_input input{in.data(), model.input(0).bytes};
    const knap_output output{out.data(), model.output(0).bytes};
    const int64_t before = allocation_count();
    const knap_status status = knap_run(instance.get(), &input, 1, &output, 1);
    EXPECT_EQ(allocation_count(), before);
    EXPECT_EQ(status, KNAP_OK);
  }
}

}  // namespace
}  // namespace knap::test
