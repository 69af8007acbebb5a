#include "quantize/plan/ranges_file.h"

#include <yaml-cpp/yaml.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "compiler/text.h"
#include "quantize/rewrite/parts.h"
#include "runtime/core/mapped_file.h"
#include "support/write_file.h"

namespace knap::quantize {
namespace {

using Labels = std::vector<std::string>;

constexpr const char* kVersion = "1";
// Beyond these a scale, or a product of two, leaves FP32.
constexpr float kLargestNumber = 1e30F;

// Always in quotes, so that no reader takes "1", "null" or "no" for anything but text.
std::string in_quotes(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  // The emitter leaves these as they are, which other readers refuse or take for a line's end.
  static const std::map<std::string, std::string> escapes = {
      {"\x7f", "\\x7f"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}};
  std::string quoted;
  for (std::string_view rest = emitter.c_str(); !rest.empty();) {
    const auto escape = std::ranges::find_if(
        escapes, [&](const auto& entry) { return rest.starts_with(entry.first); });
    quoted += escape == escapes.end() ? rest.substr(0, 1) : std::string_view(escape->second);
    rest.remove_prefix(escape == escapes.end() ? 1 : escape->first.size());
  }
  return quoted;
}

// With U+FFFD for what is not UTF-8, as YAML holds only text.
std::string as_read_back(const std::string& name) { return YAML::Load(in_quotes(name)).Scalar(); }

std::string entry_line(const std::string& label, const std::string& value) {
  // YAML wants a key that is over 1024 long announced by a question mark.
  constexpr size_t kLongKey = 1000;
  const std::string key = in_quotes(label);
  return key.size() < kLongKey ? join_text("  ", key, ": ", value, "\n")
                               : join_text("  ? ", key, "\n  : ", value, "\n");
}

// A file's name has to come back byte for byte.
std::string file_name_text(const std::string& name) {
  if (as_read_back(name) == name) return in_quotes(name);
  return "!!binary " + in_quotes(YAML::EncodeBase64(
                           reinterpret_cast<const unsigned char*>(name.data()), name.size()));
}

std::string file_name_in(const YAML::Node& node) {
  if (node.Tag() != "tag:yaml.org,2002:binary") return node.Scalar();
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(node.Scalar());
  return {bytes.begin(), bytes.end()};
}

Labels labels_for(const std::vector<std::string>& names) {
  Labels labels;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    const std::string readable = as_read_back(name);
    std::string label = readable;
    for (int copy = 2; !taken.insert(label).second; ++copy) label = join_text(readable, "#", copy);
    labels.push_back(label);
  }
  return labels;
}

// With the fewest digits that read back as the same numbers.
std::string list_text(const std::vector<float>& numbers) {
  std::vector<std::string> words;
  for (const float number : numbers) {
    std::array<char, 64> text{};
    words.emplace_back(
        text.data(), std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr);
  }
  return "[" + joined(words, ", ") + "]";
}

std::string text_of(const YAML::Node& node) {
  return node.IsDefined() && node.IsScalar() ? node.Scalar() : "";
}

std::vector<float> numbers_in(const YAML::Node& list) {
  require(list.IsSequence(), "it needs a list of numbers in brackets");
  std::vector<float> numbers;
  for (const YAML::Node& item : list) {
    const std::string text = text_of(item);
    const char* const end = text.data() + text.size();
    const auto parsed =
        std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, numbers.emplace_back());
    require(
        parsed.ec == std::errc() && parsed.ptr == end && std::abs(numbers.back()) <= kLargestNumber,
        "'", text, "' is not a number between -1e30 and 1e30");
  }
  return numbers;
}

// Gives each entry of a mapping with its key's place in `labels`.
void for_entries(const YAML::Node& map, const std::string& what, const Labels& labels,
                 FunctionRef<void(size_t index, const YAML::Node& value)> take) {
  if (!map.IsDefined() || map.IsNull()) return;
  require(map.IsMap(), "line ", map.Mark().line + 1, ": each ", what,
          " needs a line of the form \"name\": value");
  std::set<std::string> seen;
  for (const auto& entry : map) {
    const std::string name = text_of(entry.first);
    in_context(
        [&] {
          return join_text("line ", entry.first.Mark().line + 1, ", ", what, " '", name, "'");
        },
        [&] {
          const auto known = std::ranges::find(labels, name);
          if (known == labels.end())
            fail(KNAP_ERROR_MODEL, "there is no such ", what, did_you_mean(name, labels));
          require(seen.insert(name).second, "it is given twice; keep one");
          take(known - labels.begin(), entry.second);
        });
  }
}

YAML::Node parse(const std::string& path) {
  const MappedFile file(path);
  try {
    return YAML::Load(
        std::string(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()));
  } catch (const YAML::Exception& error) {
    fail(KNAP_ERROR_MODEL, "line ", error.mark.line + 1, " is not valid YAML (", error.msg,
         "); mend it, or write the file again with --save-ranges");
  }
}

}  // namespace

std::string weights_path_for(const std::string& ranges_path) { return ranges_path + ".weights"; }

std::optional<std::string> weights_named_by(const std::string& ranges_path) {
  const YAML::Node root = parse(ranges_path);
  if (!root.IsMap() || !root["weights"].IsDefined() || !root["weights"].IsMap())
    return std::nullopt;
  return std::filesystem::path(ranges_path).parent_path() / text_of(root["weights"]["file"]);
}

RangesFile::RangesFile(const ir::Graph& graph)
    : tensors_(Region(graph).measured()), parts_(part_values(graph)), layers_(layer_names(graph)) {
  tensors_.insert(tensors_.end(), parts_.begin(), parts_.end());
  Checksum sum;
  std::map<ir::ValueId, size_t> places;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    places.emplace(node.outputs[0], places.size() + 1);

    if (const auto* image = node.as<fb::ImageT>()) {
      sum.add(std::as_bytes(std::span(image->mean)));
      sum.add(std::as_bytes(std::span(image->deviation)));
    }
    if (node.as<fb::ConvT>() == nullptr) continue;
    // Only the layers' weights and sizes, which later releases will read the same way.
    sum.add(std::as_bytes(graph[node.inputs[1]].elements<float>()));
    const Shape& shape = graph[node.outputs[0]].shape;
    sum.add(std::as_bytes(std::span(shape.begin(), shape.end())));
    slots_.push_back({node.outputs[0], static_cast<size_t>(graph[node.inputs[1]].shape.count()),
                      static_cast<size_t>(graph[node.inputs[2]].shape.count())});
  }
  fingerprint_ = sum.text();
  std::ranges::stable_sort(tensors_, {}, [&](ir::ValueId value) { return places[value]; });
  std::vector<std::string> names;
  for (const ir::ValueId value : tensors_) {
    const ir::Node* producer = graph.producer(value);
    names.push_back(graph[value].name.empty() && producer != nullptr ? producer->origin.name
                                                                     : graph[value].name);
  }
  tensor_labels_ = labels_for(names);
  layer_labels_ = labels_for(layers_);
}

void RangesFile::write(const std::string& path, const Plan& plan,
                       const LayerPrecisions& layers) const {
  std::string text = join_text("# Edit the layers and ranges, and pass this to --load-ranges.\n",
                               "knapper_ranges: ", kVersion, "\nmodel: \"", fingerprint_, "\"\n");
  if (!plan.weights.empty()) {
    const std::filesystem::path beside = weights_path_for(path);
    text += join_text("weights: {file: ", file_name_text(beside.filename()), ", checksum: \"",
                      write_weights(beside, slots_, plan), "\"}\n");
  }
  text += "\n# int8, fp16 or fp32\nlayers:\n";
  for (size_t i = 0; i < layers_.size(); ++i)
    text += entry_line(layer_labels_[i], precision_name(layers.at(layers_[i])));
  text += "\n# [low, high], after any gains\nranges:\n";
  std::string gains = "\n# What equalisation multiplies each channel by\ngains:\n";
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!plan.ranges.contains(tensors_[i])) continue;
    const Range range = plan.ranges.at(tensors_[i]);
    // An empty tensor has no extremes.
    text +=
        entry_line(tensor_labels_[i], range.low <= range.high ? list_text({range.low, range.high})
                                                              : list_text({0, 0}));
    if (plan.gains.contains(tensors_[i]))
      gains += entry_line(tensor_labels_[i], list_text(plan.gains.at(tensors_[i])));
  }
  io::write_file(path, {std::as_bytes(std::span(text)), std::as_bytes(std::span(gains))});
}

LayerPrecisions RangesFile::read(const std::string& path, Plan& plan) const {
  const YAML::Node root = parse(path);
  require(root.IsMap() && root["knapper_ranges"].IsDefined(),
          "it is not a ranges file; write one with --save-ranges");
  require(text_of(root["knapper_ranges"]) == kVersion, "it has version '",
          text_of(root["knapper_ranges"]), "', but this Knapper reads version ", kVersion,
          "; write it again with --save-ranges");
  for_entries(root, "section", {"knapper_ranges", "model", "weights", "layers", "ranges", "gains"},
              [](size_t, const YAML::Node&) {});
  require(text_of(root["model"]) == fingerprint_,
          "it was saved for another model, or with another --target, --input-shape, --output, "
          "--mean or --std; use the same ones, or calibrate again with --save-ranges");

  LayerPrecisions layers;
  for_entries(root["layers"], "layer", layer_labels_, [&](size_t i, const YAML::Node& value) {
    const std::optional<Precision> precision = precision_named(text_of(value));
    if (!precision) fail(KNAP_ERROR_MODEL, "'", text_of(value), "' is not int8, fp16 or fp32");
    layers[layers_[i]] = *precision;
  });
  for_entries(root["ranges"], "tensor", tensor_labels_, [&](size_t i, const YAML::Node& value) {
    const std::vector<float> ends = numbers_in(value);
    require(ends.size() == 2 && ends[0] <= ends[1], "a range is [low, high], with low first");
    plan.ranges[tensors_[i]] = {ends[0], ends[1]};
  });
  for (size_t i = 0; i < tensors_.size(); ++i) {
    require(plan.ranges.contains(tensors_[i]) || std::ranges::count(parts_, tensors_[i]) > 0,
            "tensor '", tensor_labels_[i], "' has no range; add it under `ranges`");
  }
  for_entries(root["gains"], "tensor", tensor_labels_, [&](size_t i, const YAML::Node& value) {
    plan.gains[tensors_[i]] = numbers_in(value);
  });

  const YAML::Node weights = root["weights"];
  if (!weights.IsDefined()) return layers;
  require(weights.IsMap() && !text_of(weights["file"]).empty(),
          "`weights` needs a file and a checksum; restore the line, or delete it");
  const std::string beside =
      std::filesystem::path(path).parent_path() / file_name_in(weights["file"]);
  try {
    read_weights(beside, text_of(weights["checksum"]), slots_, plan);
  } catch (const Error& error) {
    fail(error.status(), "the tuned weights in ", beside, ": ", error.what(),
         "; restore what was saved, or delete the `weights` line for plain rounding");
  }
  return layers;
}

}  // namespace knap::quantize
