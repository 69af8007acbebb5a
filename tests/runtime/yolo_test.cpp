// From a detector's shapes and values to boxes.
#include <gmock/gmock.h>

#include <cmath>
#include <deque>

#include "runtime/core/error.h"
#include "runtime/vision/frames/picture_input.h"
#include "runtime/vision/yolo/decoder.h"
#include "runtime/vision/yolo/names.h"
#include "runtime/vision/yolo/overlaps.h"

namespace knap::vision {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Dims = std::vector<int64_t>;
using Names = std::vector<std::string>;

knap_tensor_info tensor(const Dims& shape, knap_type type = KNAP_FLOAT32) {
  static std::deque<Dims> storage;
  size_t bytes = 4;
  for (const int64_t extent : shape) bytes *= extent;
  return {"t",
          type,
          shape.size(),
          storage.emplace_back(shape).data(),
          bytes,
          KNAP_COLOR_NONE,
          KNAP_RESIZE_STRETCH};
}

Layout layout_for(const std::vector<Dims>& shapes, Hints hints, int named_classes = 0) {
  std::vector<knap_tensor_info> outputs;
  for (const Dims& shape : shapes) outputs.push_back(tensor(shape));
  hints.classes = named_classes;
  return find_layout(outputs, hints);
}

std::vector<Candidate> decode(const Layout& layout, const std::vector<std::vector<float>>& outputs,
                              const DecodeOptions& options) {
  Decoder decoder(layout, options);
  decoder.read_from([&](const FieldsWanted& wanted) {
    return stored_fields(outputs[wanted.table.output].data(), wanted);
  });
  std::vector<Candidate> found;
  decoder.decode(found);
  return found;
}

void expect_box(const Box& box, float left, float top, float right, float bottom) {
  EXPECT_THAT((std::vector{box.left, box.top, box.right, box.bottom}),
              testing::Pointwise(testing::FloatNear(1e-3f), {left, top, right, bottom}));
}

TEST(YoloInput, RefusesWhatIsNotOnePicture) {
  EXPECT_THAT(
      [&] {
        form_of(tensor({2, 3, 64, 64}));
      },
      ThrowsMessage<Error>(HasSubstr("'t' (float32 2x3x64x64)")));
  EXPECT_THROW(form_of(tensor({1, 576})), Error);
  EXPECT_THROW(form_of(tensor({1, 64, 64, 3})), Error);
  EXPECT_THROW(form_of(tensor({1, 3, 64, 64}, KNAP_INT32)), Error);
}

TEST(YoloInput, LetterboxIsRoundedAndCentred) {
  const auto area = [](int width, int height, int to_width, int to_height) {
    const auto [x, y, w, h] = fitted_area(
        {0, 0, width, height}, {to_width, to_height, KNAP_COLOR_RGB, KNAP_RESIZE_LETTERBOX});
    return Dims{x, y, w, h};
  };
  EXPECT_EQ(area(810, 1080, 640, 640), (Dims{80, 0, 480, 640}));
  // 334 * 0.64 = 213.76
  EXPECT_EQ(area(1000, 334, 640, 384), (Dims{0, 85, 640, 214}));
  // The odd row of padding goes below.
  EXPECT_EQ(area(640, 427, 640, 640), (Dims{0, 106, 640, 427}));
  EXPECT_EQ(area(5000, 1, 64, 64), (Dims{0, 31, 64, 1}));
}

TEST(Yolov5Labels, ParsesWhatExportersWrite) {
  EXPECT_EQ(parse_names(R"({0: 'a, b', 1: "it's", 2: '6\' 2"'})"),
            (Names{"a, b", "it's", "6' 2\""}));
  EXPECT_EQ(parse_names("['cat', 'dog']"), (Names{"cat", "dog"}));
  EXPECT_EQ(parse_names(R"({"0":"cat", "1":"dog"})"), (Names{"cat", "dog"}));
  EXPECT_EQ(parse_names("{1: '狗', 0: 'a\\xa0b'}"), (Names{"a\u00A0b", "狗"}));
  EXPECT_EQ(parse_names(R"(["\u732b\ud83d\ude00", "a\\u0041", "\u12"])"),
            (Names{"猫\U0001F600", "a\\u0041", "\\u12"}));
  for (const char* text : {"", "cat", "{1: 'a'}", "{0: 'a'", "{0: 'a\\", "['a'] b", "[1]"}) {
    EXPECT_EQ(parse_names(text), Names{}) << text;
  }
}

TEST(Yolov5Decode, StockRowsScoreObjectnessTimesBestClass) {
  // 3 * (4x4 + 2x2 + 1) rows, then an extra output that is ignored.
  const Layout layout = layout_for({{1, 63, 7}, {1, 3, 4, 4, 7}}, {32, 32});
  std::vector<float> rows = {
      9,   9,  4, 4, 0.4, 0.5, 0.5,  // each factor passes, but not their product
      9,   9,  4, 4, NAN, 1,   1,    //
      NAN, 9,  4, 4, 1,   1,   1,    //
      20,  10, 8, 6, 0.8, 0.3, 0.5,
  };
  rows.resize(63 * 7);
  const std::vector<std::vector<float>> outputs = {rows, std::vector<float>(336, 1)};
  const auto found = decode(layout, outputs, {32, 32});
  EXPECT_EQ(layout.classes, 2);
  ASSERT_EQ(found.size(), 1u);
  EXPECT_EQ(found[0].class_id, 1);
  EXPECT_FLOAT_EQ(found[0].score, 0.4f);
  expect_box(found[0].box, 16, 7, 24, 13);
}

// Heads of two classes for an input 96 wide and 64 high, in the order of strides 16, 32, 8.
class Yolov5Heads : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  std::vector<Candidate> decode_with(const std::vector<float>& anchors) {
    const auto [fields_last, logits] = GetParam();
    const auto store = [as_logit = logits](float p) {
      return as_logit ? std::log(p / (1 - p)) : p;
    };
    std::vector<Dims> shapes;
    std::vector<std::vector<float>> outputs;
    for (const int rows : {4, 2, 8}) {
      const int columns = rows * 3 / 2;
      shapes.push_back(fields_last ? Dims{1, 3, rows, columns, 7} : Dims{1, 21, rows, columns});
      outputs.emplace_back(21 * rows * columns, store(0.01f));
    }
    // One object: stride 16, last anchor, row 1, column 4.
    const float fields[] = {0.75, 0.25, 0.25, 0.75, 0.9, 0.1, 0.8};
    for (int field = 0; field < 7; ++field) {
      const int index = fields_last ? ((2 * 4 + 1) * 6 + 4) * 7 + field  //
                                    : ((2 * 7 + field) * 4 + 1) * 6 + 4;
      outputs[0][index] = store(fields[field]);
    }
    return decode(layout_for(shapes, {96, 64}), outputs, {96, 64, 0.25F, false, anchors});
  }
};

TEST_P(Yolov5Heads, DecodeWithDefaultAnchors) {
  const auto found = decode_with({});
  ASSERT_EQ(found.size(), 1u);
  EXPECT_EQ(found[0].class_id, 1);
  EXPECT_NEAR(found[0].score, 0.72f, 1e-5f);
  // Centre (5 * 16, 1 * 16); size (0.25 * 59, 2.25 * 119).
  expect_box(found[0].box, 72.625, -117.875, 87.375, 149.875);
}

TEST_P(Yolov5Heads, DecodeWithOwnAnchors) {
  const auto found = decode_with({1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 40, 8, 1, 1, 1, 1, 1, 1});
  ASSERT_EQ(found.size(), 1u);
  expect_box(found[0].box, 75, 7, 85, 25);
}

INSTANTIATE_TEST_SUITE_P(LayoutsAndActivations, Yolov5Heads,
                         testing::Combine(testing::Bool(), testing::Bool()));

TEST(Yolov8Decode, ScoresAreTheClassesOwnAndMustBeProbabilities) {
  constexpr int kCells = 21;
  const Layout layout = layout_for({{1, 6, kCells}}, {32, 32});
  std::vector<std::vector<float>> outputs = {std::vector<float>(6 * kCells)};
  const float fields[] = {20, 10, 8, 6, 0.3, 0.5};
  for (int field = 0; field < 6; ++field) outputs[0][field * kCells + 20] = fields[field];
  const auto found = decode(layout, outputs, {32, 32});
  ASSERT_EQ(found.size(), 1u);
  EXPECT_EQ(found[0].class_id, 1);
  EXPECT_EQ(found[0].score, 0.5f);
  expect_box(found[0].box, 16, 7, 24, 13);
  EXPECT_EQ(decode(layout, outputs, {32, 32, 0.25F, true}).size(), 2u);
  outputs[0].back() = 17;  // a keypoint
  EXPECT_THAT(
      [&] {
        decode(layout, outputs, {32, 32});
      },
      ThrowsMessage<Error>(HasSubstr("the score 17")));
}

// At each of the usual three grids of a 640x640 input, an output for each of `channels`.
std::vector<Dims> maps(const std::vector<int64_t>& channels) {
  std::vector<Dims> shapes;
  for (const int64_t side : {80, 40, 20}) {
    for (const int64_t count : channels) shapes.push_back({1, count, side, side});
  }
  return shapes;
}

TEST(YoloLayout, ShapesDecideAndElseTheNumberOfNames) {
  using enum BoxForm;
  using Kind = std::pair<BoxForm, bool>;  // with objectness or not
  constexpr Kind kV5{kCentres, true}, kV8{kCentres, false}, kRawV5{kAnchored, true},
      kRawV8{kDistances, false}, kYolox{kOffsets, true}, kRows{kFinal, false};
  const std::tuple<std::vector<Dims>, int, Kind, int> cases[] = {
      {{{1, 25200, 85}}, 0, kV5, 80},     {{{1, 25200, 84}}, 0, kV5, 79},
      {{{1, 25500, 6}}, 0, kV5, 1},  // down to stride 64
      {{{1, 84, 8400}}, 0, kV8, 80},      {{{1, 85, 8400}}, 0, kV8, 81},
      {{{1, 8400, 84}}, 0, kV8, 80},      {{{1, 8400, 5}}, 0, kV8, 1},
      {{{1, 8400, 85}}, 81, kV8, 81},     {{{1, 34000, 9}}, 5, kV8, 5},  // from stride 4
      {{{1, 34000, 9}}, 4, kV5, 4},                                      // four anchors
      {maps({255}), 0, kRawV5, 80},       {maps({18}), 0, kRawV5, 1},
      {maps({144}), 0, kRawV8, 80},       {maps({75}), 20, kRawV5, 20},
      {maps({75}), 11, kRawV8, 11},       {maps({64, 3}), 0, kRawV8, 3},
      {maps({3, 64}), 0, kRawV8, 3},      {maps({64, 1, 1}), 0, kRawV8, 1},
      {maps({64, 64, 1}), 0, kRawV8, 64}, {maps({4, 80}), 0, kRawV8, 80},
      {maps({80, 4}), 80, kRawV8, 80},    {maps({80, 64}), 0, kRawV8, 80},
      {maps({85}), 0, kYolox, 80},        {{{1, 8400, 85}}, 0, kYolox, 80},
      {{{1, 300, 6}}, 0, kRows, 0},       {{{1, 300, 6}}, 3, kRows, 3},
  };
  for (const auto& [shapes, named, form, classes] : cases) {
    const Layout layout = layout_for(shapes, {640, 640}, named);
    EXPECT_EQ(std::pair(Kind(layout.form, layout.has_objectness), layout.classes),
              std::pair(form, classes))
        << testing::PrintToString(shapes);
  }
  EXPECT_EQ(layout_for({{1, 15120, 6}}, {640, 384}).classes, 1);
  // 84 cells and 84 fields: the stock order wins.
  EXPECT_EQ(layout_for({{1, 84, 84}}, {64, 64}).heads[0].boxes.field_step, 84u);
}

TEST(YoloLayout, WhatIsUnclearAsksForNames) {
  const std::tuple<std::vector<Dims>, int, const char*> cases[] = {
      {{{1, 8400, 9}}, 0, "transposed YOLOv8 with 5 classes or YOLOX with 4 classes"},
      {maps({75}), 0, "raw YOLOv5 with 20 classes or raw YOLOv8 with 11 classes"},
      {maps({256}), 0, "raw YOLOv8 with 192 classes"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(
        [&] {
          layout_for(std::get<0>(each), {640, 640}, std::get<1>(each));
        },
        ThrowsMessage<Error>(HasSubstr(std::get<2>(each))));
  }
}

TEST(YoloLayout, RefusesOtherOutputs) {
  const std::vector<std::vector<Dims>> refused = {
      {},
      {{1, 1000}},
      {{1, 300, 9}},
      {{1, 4, 8400}},
      {{2, 84, 8400}},
      {{1, 25200, 5}},
      {{1, 255, 80, 80}},
      {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 255, 40, 40}},
      {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 18, 20, 20}},
      {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 255, 20, 10}},
      {{1, 64, 80, 80}, {1, 128, 40, 40}, {1, 256, 20, 20}},
      maps({64, 80, 32}),
      maps({64, 80, 1, 32}),
  };
  for (const auto& shapes : refused) {
    const auto attempt = [&] { layout_for(shapes, {640, 640}); };
    EXPECT_THAT(attempt, ThrowsMessage<Error>(HasSubstr("are not those of YOLOv5")))
        << testing::PrintToString(shapes);
  }
  const std::vector integers = {tensor({1, 25200, 85}, KNAP_INT32)};
  EXPECT_THROW(find_layout(integers, {640, 640}), Error);
}

TEST(Yolov5Nms, OnlyKeptBoxesOfTheSameClassSuppress) {
  // Neighbours in this chain overlap by 7/13, and its ends by 4/16.
  const std::vector<Candidate> candidates = {{{6, 0, 16, 10}, 0.7f, 0},
                                             {{3, 0, 13, 10}, 0.8f, 0},
                                             {{0, 0, 10, 10}, 0.9f, 0},
                                             {{0, 0, 10, 10}, 0.6f, 1}};
  const auto scores = [&](float max_iou, size_t max_kept) {
    std::vector<float> kept;
    std::vector<Candidate> left = candidates;
    suppress_overlaps(left, max_iou, max_kept, false);
    for (const auto& each : left) {
      kept.push_back(each.score);
    }
    return kept;
  };
  EXPECT_EQ(scores(0.45f, 10), (std::vector{0.9f, 0.7f, 0.6f}));
  EXPECT_EQ(scores(0.6f, 10), (std::vector{0.9f, 0.8f, 0.7f, 0.6f}));
  EXPECT_EQ(scores(0.45f, 2), (std::vector{0.9f, 0.7f}));
}

}  // namespace
}  // namespace knap::vision
