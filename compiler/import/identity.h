// What ties a ranges file to its source model. Nothing here depends on a pass or on the target.
#pragma once

#include <set>

#include "compiler/checksum.h"
#include "compiler/import/image_inputs.h"
#include "compiler/import/importer.h"

namespace knap::import {

struct OnnxFile;

// Users' files hold the fingerprint, so what goes into it, and in which order, can never change.
class Identity {
 public:
  explicit Identity(ImageOptions image) : image_(std::move(image)) {}

  // The nodes, attributes and tensor values, before functions are inlined.
  void add_model(const OnnxFile& file, const ir::Limits& limits);
  // What the options made of it: by their effect, so that spelling out a default changes nothing.
  void add_import(const OnnxFile& file, const Options& options, const ir::Graph& graph);

  std::string fingerprint() const { return sum_.text(); }
  // Of all tensors and nodes, in subgraphs and inlined functions too.
  const std::set<std::string>& names() const { return names_; }
  // The place in the main graph of the node that makes this tensor.
  std::optional<uint32_t> maker_of(const std::string& tensor) const {
    return makers_.contains(tensor) ? std::optional(makers_.at(tensor)) : std::nullopt;
  }

 private:
  ImageOptions image_;
  Checksum sum_;
  std::set<std::string> names_;
  std::map<std::string, uint32_t> makers_;
};

}  // namespace knap::import
