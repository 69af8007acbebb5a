// From pixels to boxes: preprocessing, decoding and suppression.
#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <opencv2/core.hpp>

#include "apps/yolov5/decode.hpp"
#include "apps/yolov5/nms.hpp"
#include "apps/yolov5/preprocess.hpp"

namespace yolov5 {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Shape = std::vector<int64_t>;

knap_tensor_info tensor(const Shape& shape, knap_type type = KNAP_FLOAT32,
                        knap_color color = KNAP_COLOR_NONE) {
  static std::deque<Shape> storage;
  size_t bytes = type == KNAP_UINT8 ? 1 : 4;
  for (const int64_t extent : shape) bytes *= extent;
  const int64_t* extents = storage.emplace_back(shape).data();
  return {"t", type, shape.size(), extents, bytes, color, KNAP_RESIZE_STRETCH};
}

Layout layout_for(const std::vector<Shape>& shapes, InputSize input, int named_classes = 0) {
  std::vector<knap_tensor_info> outputs;
  for (const Shape& shape : shapes) outputs.push_back(tensor(shape));
  return find_layout(outputs, input, named_classes);
}

InputFormat letterbox(cv::Size size, knap_color color = KNAP_COLOR_RGB) {
  return {size, color, KNAP_RESIZE_LETTERBOX, false};
}

void expect_box(const Box& box, float left, float top, float right, float bottom) {
  EXPECT_THAT((std::vector{box.left, box.top, box.right, box.bottom}),
              testing::Pointwise(testing::FloatNear(1e-3f), {left, top, right, bottom}));
}

TEST(Yolov5Input, ReadsImageAndFloatLayouts) {
  const InputFormat image = input_format(tensor({1, 384, 640, 3}, KNAP_UINT8, KNAP_COLOR_BGR));
  EXPECT_EQ(image.size, cv::Size(640, 384));
  EXPECT_EQ(image.color, KNAP_COLOR_BGR);
  EXPECT_EQ(image.resize, KNAP_RESIZE_STRETCH);
  EXPECT_FALSE(image.planar_float);

  const InputFormat floats = input_format(tensor({1, 3, 384, 640}));
  EXPECT_EQ(floats.size, cv::Size(640, 384));
  EXPECT_EQ(floats.color, KNAP_COLOR_RGB);
  EXPECT_EQ(floats.resize, KNAP_RESIZE_LETTERBOX);
  EXPECT_TRUE(floats.planar_float);
}

TEST(Yolov5Input, RefusesWhatIsNotOnePicture) {
  const auto batch_of_two = tensor({2, 3, 64, 64});
  EXPECT_THAT([&] { input_format(batch_of_two); },
              ThrowsMessage<std::runtime_error>(HasSubstr("'t' (float32 2x3x64x64)")));
  EXPECT_THROW(input_format(tensor({1, 576})), std::runtime_error);
  EXPECT_THROW(input_format(tensor({1, 64, 64, 3})), std::runtime_error);
  EXPECT_THROW(input_format(tensor({1, 3, 64, 64}, KNAP_INT32)), std::runtime_error);
}

TEST(Yolov5Input, LetterboxIsRoundedAndCentred) {
  EXPECT_EQ(place({810, 1080}, letterbox({640, 640})).area, cv::Rect(80, 0, 480, 640));
  // 334 * 0.64 = 213.76
  EXPECT_EQ(place({1000, 334}, letterbox({640, 384})).area, cv::Rect(0, 85, 640, 214));
  // The odd row of padding goes below.
  EXPECT_EQ(place({640, 427}, letterbox({640, 640})).area, cv::Rect(0, 106, 640, 427));
  EXPECT_EQ(place({5000, 1}, letterbox({64, 64})).area, cv::Rect(0, 31, 64, 1));
}

TEST(Yolov5Input, BoxesMapBackAndAreClipped) {
  const Placement padded = place({200, 100}, letterbox({100, 100}));
  expect_box(padded.to_image({10, 30, 50, 60}), 20, 10, 100, 70);
  expect_box(padded.to_image({-5, 0, 120, 90}), 0, 0, 200, 100);
  const InputFormat stretch{{100, 50}, KNAP_COLOR_RGB, KNAP_RESIZE_STRETCH, false};
  expect_box(place({200, 400}, stretch).to_image({10, 10, 50, 25}), 20, 80, 100, 200);
}

TEST(Yolov5Input, PadsAndOrdersChannels) {
  const cv::Mat picture(2, 4, CV_8UC3, cv::Scalar(10, 20, 200));
  const auto bytes = [&](knap_color color) {
    const cv::Mat input = make_input(picture, letterbox({2, 3}, color));
    return std::vector<int>(input.datastart, input.dataend);
  };
  const auto padded = [](std::vector<int> row) {
    const std::vector<int> padding(row.size(), 114);
    row.insert(row.begin(), padding.begin(), padding.end());
    row.insert(row.end(), padding.begin(), padding.end());
    return row;
  };
  EXPECT_EQ(bytes(KNAP_COLOR_RGB), padded({200, 20, 10, 200, 20, 10}));
  EXPECT_EQ(bytes(KNAP_COLOR_BGR), padded({10, 20, 200, 10, 20, 200}));
  EXPECT_EQ(bytes(KNAP_COLOR_GRAY), padded({73, 73}));  // 0.299 R + 0.587 G + 0.114 B = 72.7
}

TEST(Yolov5Input, FloatInputIsInterpolatedPlanarRgb) {
  const cv::Mat picture = (cv::Mat_<cv::Vec3b>(1, 4) << cv::Vec3b(0, 0, 255),
                           cv::Vec3b(0, 102, 255), cv::Vec3b(204, 0, 0), cv::Vec3b(204, 204, 0));
  const cv::Mat input = make_input(picture, {{2, 1}, KNAP_COLOR_RGB, KNAP_RESIZE_STRETCH, true});
  EXPECT_THAT(std::vector<float>(input.begin<float>(), input.end<float>()),
              testing::Pointwise(testing::FloatNear(1e-6f), {1.f, 0.f, 0.2f, 0.4f, 0.f, 0.8f}));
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
  const auto found = decode(layout, outputs, {});
  EXPECT_EQ(layout.classes, 2);
  ASSERT_EQ(found.size(), 1u);
  EXPECT_EQ(found[0].class_id, 1);
  EXPECT_FLOAT_EQ(found[0].score, 0.4f);
  expect_box(found[0].box, 16, 7, 24, 13);
}

// Heads of two classes for an input 96 wide and 64 high, in the order of strides 16, 32, 8.
class Yolov5Heads : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  std::vector<Detection> decode_with(const Anchors& anchors) {
    const auto [fields_last, logits] = GetParam();
    const auto store = [as_logit = logits](float p) {
      return as_logit ? std::log(p / (1 - p)) : p;
    };
    std::vector<Shape> shapes;
    std::vector<std::vector<float>> outputs;
    for (const int rows : {4, 2, 8}) {
      const int columns = rows * 3 / 2;
      shapes.push_back(fields_last ? Shape{1, 3, rows, columns, 7} : Shape{1, 21, rows, columns});
      outputs.emplace_back(21 * rows * columns, store(0.01f));
    }
    // One object: stride 16, last anchor, row 1, column 4.
    const float fields[] = {0.75, 0.25, 0.25, 0.75, 0.9, 0.1, 0.8};
    for (int field = 0; field < 7; ++field) {
      const int index = fields_last ? ((2 * 4 + 1) * 6 + 4) * 7 + field  //
                                    : ((2 * 7 + field) * 4 + 1) * 6 + 4;
      outputs[0][index] = store(fields[field]);
    }
    return decode(layout_for(shapes, {96, 64}), outputs, {.anchors = anchors});
  }
};

TEST_P(Yolov5Heads, DecodeWithDefaultAnchors) {
  const auto found = decode_with(kDefaultAnchors);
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
  const auto found = decode(layout, outputs, {});
  ASSERT_EQ(found.size(), 1u);
  EXPECT_EQ(found[0].class_id, 1);
  EXPECT_EQ(found[0].score, 0.5f);
  expect_box(found[0].box, 16, 7, 24, 13);
  EXPECT_EQ(decode(layout, outputs, {.classes = Classes::kEvery}).size(), 2u);
  outputs[0].back() = 17;  // a keypoint
  EXPECT_THAT([&] { decode(layout, outputs, {}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("the score 17")));
}

// At each of the usual three grids of a 640x640 input, an output for each of `channels`.
std::vector<Shape> maps(const std::vector<int64_t>& channels) {
  std::vector<Shape> shapes;
  for (const int64_t side : {80, 40, 20}) {
    for (const int64_t count : channels) shapes.push_back({1, count, side, side});
  }
  return shapes;
}

TEST(YoloLayout, ShapesDecideAndElseTheNumberOfNames) {
  using enum BoxForm;
  const std::tuple<std::vector<Shape>, int, BoxForm, int> cases[] = {
      {{{1, 25200, 85}}, 0, kV5Pixels, 80}, {{{1, 25200, 84}}, 0, kV5Pixels, 79},
      {{{1, 25500, 6}}, 0, kV5Pixels, 1},  // down to stride 64
      {{{1, 84, 8400}}, 0, kV8Pixels, 80},  {{{1, 85, 8400}}, 0, kV8Pixels, 81},
      {{{1, 8400, 84}}, 0, kV8Pixels, 80},  {{{1, 8400, 5}}, 0, kV8Pixels, 1},
      {{{1, 8400, 85}}, 81, kV8Pixels, 81}, {{{1, 34000, 9}}, 5, kV8Pixels, 5},  // from stride 4
      {{{1, 34000, 9}}, 4, kV5Pixels, 4},                                        // four anchors
      {maps({255}), 0, kV5Raw, 80},         {maps({18}), 0, kV5Raw, 1},
      {maps({144}), 0, kV8Raw, 80},         {maps({75}), 20, kV5Raw, 20},
      {maps({75}), 11, kV8Raw, 11},         {maps({64, 3}), 0, kV8Raw, 3},
      {maps({3, 64}), 0, kV8Raw, 3},        {maps({64, 1, 1}), 0, kV8Raw, 1},
      {maps({64, 64, 1}), 0, kV8Raw, 64},
  };
  for (const auto& [shapes, named, form, classes] : cases) {
    const Layout layout = layout_for(shapes, {640, 640}, named);
    EXPECT_EQ(std::pair(layout.form, layout.classes), std::pair(form, classes))
        << testing::PrintToString(shapes);
  }
  EXPECT_EQ(layout_for({{1, 15120, 6}}, {640, 384}).classes, 1);
  // 84 cells and 84 fields: the stock order wins.
  EXPECT_EQ(layout_for({{1, 84, 84}}, {64, 64}).heads[0].boxes.field_step, 84u);
}

TEST(YoloLayout, WhatIsUnclearAsksForNames) {
  const std::tuple<std::vector<Shape>, int, const char*> cases[] = {
      {{{1, 8400, 85}}, 0, "transposed YOLOv8 with 81 classes"},  // YOLOX
      {{{1, 8400, 85}}, 80, "transposed YOLOv8 with 81 classes"},
      {maps({75}), 0, "raw YOLOv5 with 20 classes or raw YOLOv8 with 11 classes"},
      {maps({256}), 0, "raw YOLOv8 with 192 classes"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(
        [&] {
          layout_for(std::get<0>(each), {640, 640}, std::get<1>(each));
        },
        ThrowsMessage<std::runtime_error>(HasSubstr(std::get<2>(each))));
  }
}

TEST(YoloLayout, RefusesOtherOutputs) {
  const std::vector<std::vector<Shape>> refused = {
      {},
      {{1, 1000}},
      {{1, 300, 6}},  // after NMS
      {{1, 4, 8400}},
      {{2, 84, 8400}},
      {{1, 25200, 5}},
      {{1, 255, 80, 80}},
      {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 255, 40, 40}},
      {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 18, 20, 20}},
      {{1, 255, 80, 80}, {1, 255, 40, 40}, {1, 255, 20, 10}},
      {{1, 64, 80, 80}, {1, 128, 40, 40}, {1, 256, 20, 20}},
      maps({4, 80}),
      maps({64, 80, 32}),
      maps({64, 80, 1, 32}),
  };
  for (const auto& shapes : refused) {
    const auto attempt = [&] { layout_for(shapes, {640, 640}); };
    EXPECT_THAT(attempt, ThrowsMessage<std::runtime_error>(HasSubstr("are not those of YOLOv5")))
        << testing::PrintToString(shapes);
  }
  const std::vector integers = {tensor({1, 25200, 85}, KNAP_INT32)};
  EXPECT_THROW(find_layout(integers, {640, 640}, 0), std::runtime_error);
}

TEST(Yolov5Nms, MeasuresOverlap) {
  EXPECT_FLOAT_EQ(intersection_over_union({0, 0, 4, 4}, {2, 1, 6, 5}), 6.0f / 26);
  EXPECT_EQ(intersection_over_union({0, 0, 1, 1}, {3, 3, 4, 4}), 0);
  EXPECT_EQ(intersection_over_union({1, 1, 1, 1}, {1, 1, 1, 1}), 0);
}

TEST(Yolov5Nms, OnlyKeptBoxesOfTheSameClassSuppress) {
  // Neighbours in this chain overlap by 7/13, and its ends by 4/16.
  const std::vector<Detection> candidates = {{{6, 0, 16, 10}, 0.7f, 0},
                                             {{3, 0, 13, 10}, 0.8f, 0},
                                             {{0, 0, 10, 10}, 0.9f, 0},
                                             {{0, 0, 10, 10}, 0.6f, 1}};
  const auto scores = [&](float max_iou, size_t max_kept) {
    std::vector<float> kept;
    for (const auto& each : suppress_overlaps(candidates, max_iou, max_kept)) {
      kept.push_back(each.score);
    }
    return kept;
  };
  EXPECT_EQ(scores(0.45f, 10), (std::vector{0.9f, 0.7f, 0.6f}));
  EXPECT_EQ(scores(0.6f, 10), (std::vector{0.9f, 0.8f, 0.7f, 0.6f}));
  EXPECT_EQ(scores(0.45f, 2), (std::vector{0.9f, 0.7f}));
}

}  // namespace
}  // namespace yolov5
