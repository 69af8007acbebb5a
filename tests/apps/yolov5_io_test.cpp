// What the user hands in and gets back: files, class names, reports and drawings.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <opencv2/core.hpp>

#include "apps/yolov5/draw.hpp"
#include "apps/yolov5/files.hpp"
#include "apps/yolov5/labels.hpp"
#include "apps/yolov5/report.hpp"

namespace yolov5 {
namespace {

using Names = std::vector<std::string>;

auto fails_with(const std::string& start) {
  return testing::ThrowsMessage<std::runtime_error>(testing::StartsWith(start));
}

class Yolov5Files : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string write(const std::string& name, const std::string& contents) const {
    std::ofstream(path(name)) << contents;
    return path(name);
  }

  std::string folder_ = testing::TempDir() + "yolov5-XXXXXX";
};

TEST_F(Yolov5Files, GreyPicturesAreReadAsColour) {
  write_image(path("grey.png"), cv::Mat(2, 3, CV_8UC1, cv::Scalar(77)));
  const cv::Mat picture = read_image(path("grey.png"));
  ASSERT_EQ(picture.type(), CV_8UC3);
  ASSERT_EQ(picture.size(), cv::Size(3, 2));
  EXPECT_EQ(picture.at<cv::Vec3b>(1, 2), cv::Vec3b(77, 77, 77));
}

TEST_F(Yolov5Files, BadPicturesNameTheFileAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {path("missing.jpg"), ": No such file"},
      {folder_, ": Is a directory"},
      {write("empty.jpg", ""), ": the file is empty"},
      {write("text.jpg", "hello"), ": not a picture"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { read_image(each.first); }, fails_with(each.first + each.second));
  }
}

TEST_F(Yolov5Files, JpegMayHaveATrailerButNotBeCutShort) {
  cv::Mat noise(32, 32, CV_8UC3);
  cv::randu(noise, 0, 256);
  write_image(path("whole.jpg"), noise);
  std::string bytes = read_file(path("whole.jpg"), "");
  bytes.insert(2, std::string("\xFF\xFE\x00\x04\xFF\xD9", 6));  // a comment holding an end marker
  EXPECT_EQ(read_image(write("trailer.jpg", bytes + "more")).size(), noise.size());
  const std::string cut = write("cut.jpg", bytes.substr(0, bytes.size() - 100));
  EXPECT_THAT([&] { read_image(cut); }, fails_with(cut + ": the JPEG file is cut short"));
}

TEST_F(Yolov5Files, BadDestinationsNameTheFileAndTheCause) {
  const cv::Mat picture = cv::Mat::zeros(2, 2, CV_8UC3);
  const std::string notes = write("notes.txt", "keep"), nowhere = path("missing/out.jpg");
  EXPECT_THAT([&] { write_image(notes, picture); }, fails_with(notes + ": the extension"));
  EXPECT_EQ(read_file(notes, ""), "keep");
  EXPECT_THAT([&] { write_image(nowhere, picture); },
              fails_with(nowhere + ": cannot write it (No such file"));
}

TEST_F(Yolov5Files, LabelsMayComeFromWindows) {
  const std::string labels = write("labels.txt", "\xEF\xBB\xBFred fox \r\nowl\r\n\r\n");
  EXPECT_EQ(read_labels(labels), (Names{"red fox", "owl"}));
  EXPECT_THAT([&] { read_labels(write("labels.txt", "\r\n")); },
              fails_with(labels + ": it holds no names"));
}

TEST(Yolov5Report, ListsAndSerialises) {
  const Names names = {"ox", "6\" nail"};
  const std::vector<Detection> found = {{{1.234f, 2, 30.6f, 40}, 0.9f, 1}, {{0, 0, 5, 6}, 0.5f, 0}};
  EXPECT_EQ(to_listing({"a.jpg", {64, 48}, found, names}),
            "a.jpg (64x48): 2 objects\n"
            "  6\" nail  0.90  (1, 2) to (31, 40)\n"
            "  ox       0.50  (0, 0) to (5, 6)\n");
  EXPECT_EQ(to_json_line({"a.jpg", {64, 48}, std::span(found).first(1), names}),
            R"({"image":"a.jpg","width":64,"height":48,"detections":[)"
            R"({"class":1,"label":"6\" nail","score":0.9,"box":[1.23,2.0,30.6,40.0]}]})"
            "\n");
  EXPECT_EQ(to_json_line({"\xFF", {1, 1}, {}, names}),
            "{\"image\":\"\\ufffd\",\"width\":1,\"height\":1,\"detections\":[]}\n");
}

TEST(Yolov5Draw, OutlinesBoxesAndKeepsLabelsInThePicture) {
  const cv::Vec3b black(0, 0, 0);
  cv::Mat_<cv::Vec3b> picture(200, 200, black);
  const std::vector<Detection> found = {{{20, 80, 100, 180}, 0.9f, 0},
                                        {{190, 0, 200, 50}, 0.5f, 1}};
  draw_detections(picture, found, Names{"ox", "owl"});
  EXPECT_NE(picture(130, 20), black);
  EXPECT_NE(picture(40, 190), black);
  EXPECT_NE(picture(130, 20), picture(40, 190)) << "classes differ in colour";
  EXPECT_EQ(picture(130, 60), black) << "boxes are hollow";
  EXPECT_EQ(picture(79, 20), picture(130, 20)) << "a label sits on its box";
  EXPECT_EQ(picture(0, 170), picture(40, 190)) << "a label moves in from the corner";
}

TEST(Yolov5Draw, ShowsMasksKeypointsAndRotatedBoxes) {
  const cv::Vec3b black(0, 0, 0);
  cv::Mat_<cv::Vec3b> picture(200, 200, black);
  const Detection found{.box = {20, 40, 180, 200},
                        .score = 1,
                        .class_id = 0,
                        .keypoints = {{100, 100, 0.9f}, {100, 140, 0.1f}},
                        .rotated = {{100, 120, 113, 113, 0.7854f}},
                        .mask_area = {{90, 115, 2, 2}},
                        .mask = cv::Mat::eye(2, 2, CV_8U)};
  draw_detections(picture, {&found, 1}, {});
  for (const cv::Point drawn : {cv::Point(100, 100), {91, 116}, {140, 160}})
    EXPECT_NE(picture(drawn), black) << drawn;
  for (const cv::Point clear : {cv::Point(100, 140), {91, 115}, {20, 190}})
    EXPECT_EQ(picture(clear), black) << clear;
}

TEST(Yolov5Draw, NamesThatTheFontLacksBecomeNumbers) {
  const auto drawn = [](const std::string& name) {
    cv::Mat picture = cv::Mat::zeros(60, 100, CV_8UC3);
    draw_detections(picture, std::vector<Detection>{{{5, 30, 50, 50}, 0.9f, 0}}, Names{name});
    return picture;
  };
  EXPECT_EQ(cv::norm(drawn("猫"), drawn("#0")), 0);
  EXPECT_GT(cv::norm(drawn("cat"), drawn("#0")), 0);
}

}  // namespace
}  // namespace yolov5
