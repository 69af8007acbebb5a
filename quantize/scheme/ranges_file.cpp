#include "quantize/scheme/ranges_file.h"

#include <filesystem>

#include "quantize/scheme/hybrid_sections.h"
#include "quantize/scheme/missing_ranges.h"
#include "quantize/scheme/version_1.h"
#include "quantize/scheme/yaml_text.h"
#include "quantize/search/equalize.h"
#include "runtime/core/mapped_file.h"
#include "support/write_file.h"

namespace knap::quantize {
namespace {

constexpr const char* kVersion = "2";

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

class RangesReader {
 public:
  RangesReader(const std::string& path, const import::Identity& source,
               const LayerChecksums& checksums, ir::Graph& graph, Sizes sizes, Log& log)
      : path_(path),
        sizes_(sizes),
        root_(parse(path)),
        source_(source),
        source_labels_(source.names()),
        checksums_(checksums),
        graph_(graph),
        log_(log),
        tensors_(ranged_values(graph)) {}

  Scheme run(LayerPrecisions& layers, const Calibration& data) {
    check_header();
    labels_ = version_1_ ? version_1_->labels(tensors_) : tensor_labels(graph_, tensors_, sizes_);
    // Merging keeps the entries that are there.
    layers.merge(read_hybrid_sections(root_, source_, graph_));
    layers.merge(read_layers());
    read_ranges();
    read_gains();
    equalize(graph_, scheme_.gains);
    const Labels untuned = read_tuned_weights(layers);
    const Labels added = add_missing_ranges(graph_, tensors_, labels_, data, scheme_, log_);
    report(untuned, added, !data.samples.empty());
    return std::move(scheme_);
  }

 private:
  void check_header() {
    require(root_.IsMap() && root_["knapper_ranges"].IsDefined(),
            "it is not a ranges file; write one with --save-ranges");
    const std::string version = text_of(root_["knapper_ranges"]);
    require(version == "1" || version == kVersion, "it has version '", version,
            "', but this Knapper reads up to version ", kVersion,
            "; write it again with --save-ranges");
    const Labels sections{"knapper_ranges", "model",  "form",  "weights",       "layers",
                          "bands",          "ranges", "gains", kTensorsSection, kStretchesSection};
    for_entries(root_, "section", [&](const std::string& name, const YAML::Node&) {
      if (std::ranges::count(sections, name) == 0)
        fail(KNAP_ERROR_MODEL, "there is no such section", did_you_mean(name, sections));
    });
    if (version == "1") {
      version_1_.emplace(graph_, text_of(root_["model"]));
      return;
    }
    require(sizes_ == Sizes::kAny || text_of(root_["model"]) == source_.fingerprint(),
            "it was saved for another model, or with other inputs or another --input-shape, "
            "--input-value, --output, --mean or --std; use the same ones, or calibrate again with "
            "--save-ranges");
  }

  // Nothing if the source model has the name, but this build of it does not.
  std::optional<size_t> place_of(const std::string& label, const Labels& labels, const char* what) {
    const auto known = std::ranges::find(labels, label);
    if (known != labels.end()) return known - labels.begin();
    if (!source_labels_.contains(label))
      fail(KNAP_ERROR_MODEL, "there is no such ", what, did_you_mean(label, labels));
    return std::nullopt;
  }

  LayerPrecisions read_layers() {
    const std::vector<std::string> names = layer_names(graph_);
    const Labels labels = labels_for(names);
    LayerPrecisions layers;
    for_entries(root_["layers"], "layer", [&](const std::string& label, const YAML::Node& value) {
      const std::optional<size_t> place = place_of(label, labels, "layer");
      const std::optional<Precision> precision = precision_named(text_of(value));
      if (!precision) fail(KNAP_ERROR_MODEL, "'", text_of(value), "' is not int8, fp16 or fp32");
      if (place) {
        layers[names[*place]] = *precision;
      } else {
        (*precision == Precision::kInt8 ? unused_ : lost_precisions_).push_back(label);
      }
    });
    return layers;
  }

  void read_ranges() {
    for_entries(root_["ranges"], "tensor", [&](const std::string& label, const YAML::Node& value) {
      const std::optional<size_t> place = place_of(label, labels_, "tensor");
      const std::vector<float> ends = numbers_in(value);
      require(ends.size() == 2 && ends[0] <= ends[1], "a range is [low, high], with low first");
      if (place) {
        scheme_.ranges[tensors_[*place]] = {ends[0], ends[1]};
      } else {
        unused_.push_back(label);
      }
    });
  }

  void read_gains() {
    for_entries(root_["gains"], "tensor", [&](const std::string& label, const YAML::Node& value) {
      const std::optional<size_t> place = place_of(label, labels_, "tensor");
      gains_[label] = numbers_in(value);
      if (place && can_equalize(graph_, tensors_[*place])) {
        scheme_.gains[tensors_[*place]] = gains_[label];
        return;
      }
      lost_gains_.push_back(label);
      if (place) scheme_.ranges.erase(tensors_[*place]);
    });
    if (lost_gains_.empty()) return;
    log_.note(join_text("--load-ranges: this build cannot apply the gains of ", listed(lost_gains_),
                        ", so their ranges and those of pools are not used"));
    // Gains reach through pools, and the file does not say through which.
    std::erase_if(scheme_.ranges, [&](const auto& entry) {
      return graph_.produced_by<fb::PoolT>(entry.first) != nullptr;
    });
  }

  // Gives the INT8 layers that the file has nothing for.
  Labels read_tuned_weights(const LayerPrecisions& layers) {
    const YAML::Node weights = root_["weights"];
    if (!weights.IsDefined()) return {};
    require(weights.IsMap() && !text_of(weights["file"]).empty(),
            "`weights` needs a file and a checksum; restore the line, or delete it");
    const std::string beside =
        std::filesystem::path(path_).parent_path() / file_name_in(weights["file"]);
    try {
      WeightsReader file(beside, text_of(weights["checksum"]));
      version_1_ ? version_1_->read_weights(file, scheme_)
                 : read_weights(file, graph_, checksums_, gains_, scheme_);
    } catch (const Error& error) {
      fail(error.status(), "the tuned weights in ", beside, ": ", error.what(),
           "; restore what was saved, or delete the `weights` line for plain rounding");
    }
    Labels untuned;
    for (const auto& [label, node] : labelled_layers(graph_)) {
      const auto asked = layers.find(node->origin.name);
      if (!scheme_.weights.contains(node->outputs[0]) &&
          graph_[node->inputs[0]].shape.count() > 0 &&
          (asked == layers.end() || asked->second == Precision::kInt8))
        untuned.push_back(label);
    }
    return untuned;
  }

  void report(const Labels& untuned, const Labels& added, bool measured) const {
    const auto note = [&](const Labels& labels, const char* text) {
      if (!labels.empty())
        log_.note(join_text("--load-ranges: ", labels.size(), text, ": ", listed(labels)));
    };
    note(unused_, " line(s) are not used, as this build has no such layer or INT8 tensor");
    note(added, measured ? " tensor(s) have no range in the file, and were measured"
                         : " tensor(s) have no range in the file, and take their input's");
    note(untuned,
         " layer(s) are rounded to nearest, as the file has no tuned weights for their form in "
         "this build");
    if (lost_precisions_.empty()) return;
    log_.warn(join_text("--load-ranges: the precision of ", listed(lost_precisions_),
                        " has no effect, as this build has no such convolution; give it to one "
                        "that `knapper inspect` shows in the compiled model"));
  }

  const std::string& path_;
  Sizes sizes_;
  const YAML::Node root_;
  const import::Identity& source_;
  SourceLabels source_labels_;
  const LayerChecksums& checksums_;
  ir::Graph& graph_;
  Log& log_;
  const std::vector<ir::ValueId> tensors_;
  Labels labels_;  // of the tensors
  std::optional<Version1> version_1_;
  Scheme scheme_;
  LabelledGains gains_;  // all in the file
  Labels unused_, lost_precisions_, lost_gains_;
};

}  // namespace

std::string weights_path_for(const std::string& ranges_path) { return ranges_path + ".weights"; }

std::optional<std::string> weights_named_by(const std::string& ranges_path) {
  const YAML::Node root = parse(ranges_path);
  if (!root.IsMap() || !root["weights"].IsDefined() || !root["weights"].IsMap())
    return std::nullopt;
  return std::filesystem::path(ranges_path).parent_path() / text_of(root["weights"]["file"]);
}

bool is_for_npu_form(const std::string& ranges_path) {
  return in_context([&] { return "--load-ranges " + ranges_path; },
                    [&] {
                      const YAML::Node root = parse(ranges_path);
                      if (!root.IsMap() || !root["form"].IsDefined()) return false;
                      require(text_of(root["form"]) == "npu",
                              "`form` can only be `npu`; restore the line");
                      return true;
                    });
}

RangesFile::RangesFile(const import::Identity& source, const ir::Graph& graph, bool in_npu_form)
    : source_(source), in_npu_form_(in_npu_form) {
  for (const auto& [label, layer] : labelled_layers(graph))
    whole_layers_[label] = layer->outputs[0];
}

void RangesFile::note_bands(const ir::Graph& graph, const Bands& bands) {
  checksums_ = layer_checksums(graph);
  for (const auto& [label, layer] : whole_layers_) {
    if (bands.contains(layer)) band_lines_ += entry_line(label, list_text(bands.at(layer)));
  }
}

void RangesFile::read_bands(const std::string& path, ir::Graph& graph, Sizes sizes, Log& log) {
  const YAML::Node root = parse(path);
  Bands bands;
  bool fit = true;
  // The reader refuses a file for another model.
  if (root.IsMap() && root["model"] &&
      (sizes == Sizes::kAny || text_of(root["model"]) == source_.fingerprint())) {
    for_entries(root["bands"], "layer", [&](const std::string& label, const YAML::Node& value) {
      const std::vector<float> gains = numbers_in(value);
      require(std::ranges::all_of(gains, [](float gain) { return gain >= 1 && gain <= 1024; }),
              "a band's gain is from 1 to 1024");
      fit &= whole_layers_.contains(label);
      if (fit) bands[whole_layers_.at(label)] = gains;
    });
  }
  if (!fit || !split_into_bands(graph, bands)) {
    bands.clear();
    log.warn(
        "--load-ranges: this build cannot split the layers into the file's bands, so the model is "
        "less exact; calibrate again with --save-ranges");
  }
  note_bands(graph, bands);
}

void RangesFile::write(const std::string& path, const ir::Graph& graph, const Scheme& scheme,
                       const LayerPrecisions& layers, Sizes sizes) const {
  std::string body = "\n# int8, fp16 or fp32\nlayers:\n";
  const std::vector<std::string> names = layer_names(graph);
  const Labels layer_labels = labels_for(names);
  for (size_t i = 0; i < names.size(); ++i)
    body += entry_line(layer_labels[i], precision_name(layers.at(names[i])));

  body += "\n# [low, high], after any gains\nranges:\n";
  std::string gain_lines = "\n# What equalisation multiplies each channel by\ngains:\n";
  LabelledGains gains;
  const std::vector<ir::ValueId> tensors = ranged_values(graph);
  const Labels labels = tensor_labels(graph, tensors, sizes);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!scheme.ranges.contains(tensors[i])) continue;
    const Range range = scheme.ranges.at(tensors[i]);
    // An empty tensor has no extremes.
    body += entry_line(labels[i], range.low <= range.high ? list_text({range.low, range.high})
                                                          : list_text({0, 0}));
    if (!scheme.gains.contains(tensors[i])) continue;
    gains[labels[i]] = scheme.gains.at(tensors[i]);
    gain_lines += entry_line(labels[i], list_text(gains[labels[i]]));
  }

  std::string text =
      join_text("# Edit the layers and ranges, and pass this to --load-ranges.\n",
                "knapper_ranges: ", kVersion, "\nmodel: \"", source_.fingerprint(), "\"\n");
  if (in_npu_form_) text += "form: npu\n";
  if (!scheme.weights.empty()) {
    const std::filesystem::path beside = weights_path_for(path);
    text += join_text("weights: {file: ", file_name_text(beside.filename()), ", checksum: \"",
                      write_weights(beside, graph, checksums_, gains, scheme), "\"}\n");
  }
  text += body + gain_lines;
  if (!band_lines_.empty())
    text +=
        "\n# Each channel's gain after the activation. Those of one gain are one task.\nbands:\n" +
        band_lines_;
  io::write_file(path, {std::as_bytes(std::span(text))});
}

Scheme RangesFile::read(const std::string& path, ir::Graph& graph, LayerPrecisions& layers,
                        const Calibration& data, Log& log, Sizes sizes) {
  return in_context(
      [&] {
        return sizes == Sizes::kAny ? "the first --input-shape's calibration does not fit a later "
                                      "one; compile that alone"
                                    : "--load-ranges " + path;
      },
      [&] {
        read_bands(path, graph, sizes, log);
        return RangesReader(path, source_, checksums_, graph, sizes, log).run(layers, data);
      });
}

}  // namespace knap::quantize
