#include "targets/rockchip/sim/job_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "runtime/core/error.h"
#include "runtime/core/mapped_file.h"
#include "support/write_file.h"
#include "targets/rockchip/sim/access.h"

namespace knap::rockchip {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::array<std::string_view, 3> kTypeNames{"int8", "fp16", "int32"};

const Json& member(const Json& object, const char* key) {
  require(object.contains(key), "\"", key, "\" is missing");
  return object[key];
}

uint32_t number(const Json& object, const char* key) {
  const Json& value = member(object, key);
  require(value.is_number_unsigned() && value.get<uint64_t>() <= UINT32_MAX, "\"", key,
          "\" must be a whole number from 0 to ", UINT32_MAX);
  return value.get<uint32_t>();
}

const std::string& text(const Json& object, const char* key) {
  const Json& value = member(object, key);
  require(value.is_string(), "\"", key, "\" must be a string");
  return value.get_ref<const std::string&>();
}

const Json& list(const Json& object, const char* key) {
  const Json& value = member(object, key);
  require(value.is_array() && !value.empty(), "\"", key, "\" must be a list, and not empty");
  return value;
}

constexpr const char *kJobName = "job.json", *kExpectedName = "expected.bin",
                     *kMaskName = "mask.bin", *kLutName = "lut.bin";
// A file has each of the LUT's tables with its last entry twice more.
constexpr size_t kStoredLutHalf = npu::kLutHalfEntries + 2,
                 kLutBytes = 2 * kStoredLutHalf * sizeof(int16_t);

std::string buffer_file_name(size_t index) { return join_text("buffer", index, ".bin"); }

// Empty if the object names no file under this key.
std::vector<std::byte> read_named(const fs::path& folder, const Json& object, const char* key,
                                  size_t least, size_t most, JobFolder& job) {
  if (!object.contains(key)) return {};
  const std::string& name = text(object, key);
  job.files.push_back(folder / name);
  return in_context([&] { return name; },
                    [&] {
                      require(name.find('/') == std::string::npos,
                              "it must be in the job's folder");
                      const MappedFile file(folder / name);
                      const auto bytes = file.bytes();
                      require(bytes.size() >= least && bytes.size() <= most, "it has ",
                              bytes.size(), " bytes, but \"size\" is ", most);
                      return std::vector<std::byte>(bytes.begin(), bytes.end());
                    });
}

void read_output(const fs::path& folder, const Json& output, JobFolder& job) {
  job.output_address = number(output, "address");
  job.output_size = number(output, "size");
  // A job can be run without its answer.
  std::error_code ignored;
  if (output.contains("expected") && fs::exists(folder / text(output, "expected"), ignored)) {
    job.expected = read_named(folder, output, "expected", job.output_size, job.output_size, job);
    job.mask = read_named(folder, output, "mask", job.output_size, job.output_size, job);
  }
  if (output.contains("type")) {
    const auto found = std::ranges::find(kTypeNames, text(output, "type"));
    require(found != kTypeNames.end(), "\"type\" must be int8, fp16 or int32");
    job.type = static_cast<JobFolder::Type>(found - kTypeNames.begin());
  }
  if (output.contains("tolerance")) {
    const Json& tolerance = output["tolerance"];
    require(tolerance.is_number() && tolerance.get<double>() >= 0,
            "\"tolerance\" must be a number, 0 or more");
    job.tolerance = tolerance.get<double>();
  }
}

JobFolder parse(const fs::path& folder, std::span<const std::byte> bytes) {
  const auto* characters = reinterpret_cast<const char*>(bytes.data());
  const Json root = Json::parse(characters, characters + bytes.size(), nullptr, false);
  require(root.is_object(), "it is no JSON object");
  JobFolder job{.files = {folder / kJobName}};
  for (const Json& buffer : list(root, "buffers")) {
    const uint32_t address = number(buffer, "address");
    const uint32_t size = number(buffer, "size");
    job.buffers.push_back({address, size, read_named(folder, buffer, "file", 0, size, job)});
  }
  for (const Json& task : list(root, "tasks"))
    job.tasks.push_back({number(task, "address"), number(task, "words")});
  if (root.contains("chip")) job.chip = text(root, "chip");
  const std::vector<std::byte> lut = read_named(folder, root, "lut", kLutBytes, kLutBytes, job);
  for (size_t i = 0; i < lut.size() / sizeof(int16_t); ++i) {
    if (i % kStoredLutHalf < npu::kLutHalfEntries)
      job.lut.push_back(sim::load<int16_t>(lut.data(), static_cast<int64_t>(i)));
  }
  read_output(folder, member(root, "output"), job);
  if (root.contains("layer") && root["layer"].is_string()) job.layer = text(root, "layer");
  return job;
}

}  // namespace

JobFolder read_job_folder(const std::string& folder) {
  const fs::path path = fs::path(folder) / kJobName;
  return in_context([&] { return path.string(); },
                    [&] { return parse(folder, MappedFile(path).bytes()); });
}

std::vector<std::string> job_file_names(size_t buffers) {
  std::vector<std::string> names{kJobName, kExpectedName, kMaskName, kLutName};
  for (size_t i = 0; i < buffers; ++i) names.push_back(buffer_file_name(i));
  return names;
}

void write_job_folder(const std::string& folder, const JobFolder& job) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail(KNAP_ERROR_FILE, folder, ": cannot make the folder (", error.message(), ")");
  const auto write_named = [&](Json& object, const char* key, const std::string& name,
                               std::span<const std::byte> bytes) {
    if (bytes.empty()) return;
    io::write_file(fs::path(folder) / name, {bytes});
    object[key] = name;
  };

  Json root;
  if (!job.chip.empty()) root["chip"] = job.chip;
  std::vector<int16_t> lut;
  for (size_t i = 0; i < job.lut.size(); ++i)
    lut.insert(lut.end(), (i + 1) % npu::kLutHalfEntries == 0 ? 3 : 1, job.lut[i]);
  write_named(root, "lut", kLutName, std::as_bytes(std::span(lut)));
  for (size_t i = 0; i < job.buffers.size(); ++i) {
    Json& buffer = root["buffers"][i];
    buffer["address"] = job.buffers[i].address;
    buffer["size"] = job.buffers[i].size;
    write_named(buffer, "file", buffer_file_name(i), job.buffers[i].bytes);
  }
  for (size_t i = 0; i < job.tasks.size(); ++i) {
    root["tasks"][i]["address"] = job.tasks[i].address;
    root["tasks"][i]["words"] = job.tasks[i].words;
  }
  Json& output = root["output"];
  output["address"] = job.output_address;
  output["size"] = job.output_size;
  output["type"] = kTypeNames[static_cast<size_t>(job.type)];
  output["tolerance"] = job.tolerance;
  write_named(output, "expected", kExpectedName, job.expected);
  // Other readers of the format count on a mask beside the expected bytes.
  write_named(output, "mask", kMaskName,
              job.mask.empty() ? std::vector(job.expected.size(), std::byte{1}) : job.mask);
  root["layer"] = job.layer;
  root["origin"] = "Knapper " KNAPPER_VERSION;
  const std::string json = root.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
  io::write_file(fs::path(folder) / kJobName, {std::as_bytes(std::span(json))});
}

}  // namespace knap::rockchip
