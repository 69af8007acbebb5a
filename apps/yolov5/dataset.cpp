#include "apps/yolov5/dataset.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "apps/yolov5/files.hpp"

namespace yolov5 {
namespace {

namespace fs = std::filesystem;

// Labelling programs round, so a box may be a little larger than its picture.
constexpr double kSlack = 0.01;

// Under the `labels` that stands for the nearest `images` above the picture, or else beside it.
fs::path label_path(const fs::path& picture) {
  fs::path beside = fs::absolute(picture).lexically_normal().replace_extension(".txt");
  for (fs::path above = beside.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (above.filename() != "images") continue;
    const fs::path apart = above.parent_path() / "labels" / beside.lexically_relative(above);
    return fs::exists(apart) ? apart : beside;
  }
  return beside;
}

TrueObject parse_object(const std::string& line, int class_count) {
  std::vector<double> numbers;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    char* end = nullptr;
    numbers.push_back(std::strtod(word.c_str(), &end));
    if (end != word.c_str() + word.size() || !std::isfinite(numbers.back()))
      throw std::runtime_error(fmt::format("field {} is not a number", numbers.size()));
  }
  if (numbers.size() != 5)
    throw std::runtime_error(fmt::format("it has {} numbers, not 5", numbers.size()));
  const double label = numbers[0];
  if (label != std::floor(label) || label < 0 || label >= class_count) {
    throw std::runtime_error(
        fmt::format("the model has classes 0 to {}, and no class {}", class_count - 1, label));
  }
  for (size_t field = 1; field < numbers.size(); ++field) {
    if (numbers[field] < 0 || numbers[field] > 1 + kSlack)
      throw std::runtime_error(fmt::format("{} is not from 0 to 1", numbers[field]));
  }
  const auto edge = [&](int axis, double side) {
    return static_cast<float>(numbers[1 + axis] + side * numbers[3 + axis]);
  };
  return {{edge(0, -0.5), edge(1, -0.5), edge(0, 0.5), edge(1, 0.5)}, static_cast<int>(label)};
}

std::vector<TrueObject> read_objects(const fs::path& path, int class_count) {
  if (!fs::exists(path)) return {};
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = read_file(path, "a folder with readable labels");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::vector<TrueObject> objects;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      objects.push_back(parse_object(line, class_count));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format(
          "{}, line {}: {}; write 'class cx cy w h', with the box in fractions of the picture",
          path.string(), number, error.what()));
    }
  }
  return objects;
}

}  // namespace

std::vector<LabelledPicture> read_dataset(const std::string& folder, int class_count) {
  const auto failure = [&](const std::string& cause) {
    return std::runtime_error(fmt::format(
        "{}: {}; give a folder with images/ and labels/, or with a .txt file beside each picture",
        folder, cause));
  };
  std::vector<LabelledPicture> dataset;
  try {
    const fs::path images = fs::path(folder) / "images";
    for (const std::string& path :
         list_pictures(fs::is_directory(images) ? images : fs::path(folder))) {
      const fs::path labels = label_path(path);
      dataset.push_back({path, read_objects(labels, class_count), labels});
    }
  } catch (const fs::filesystem_error& error) {
    throw failure(error.code().message());
  }
  if (dataset.empty()) throw failure("it holds no pictures");
  if (std::ranges::all_of(dataset, [](const auto& picture) { return picture.objects.empty(); }))
    throw failure("none of its pictures has a labelled object");
  return dataset;
}

}  // namespace yolov5
