#include "compiler/import/onnx_file.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>
#include <string_view>

#include "runtime/core/error.h"

namespace knap::import {
namespace {

using namespace std::string_view_literals;

// A subgraph takes three levels. This is far enough past kMaxNesting for that limit to speak first.
constexpr int kMaxMessageDepth = 1000;

struct Impostor {
  size_t offset;
  std::string_view start;
  const char* advice;
};

constexpr const char* kPyTorch =
    "it is a PyTorch checkpoint or another zip or pickle file, not ONNX; export the model to ONNX "
    "first "
    "(for YOLOv5: python export.py --weights MODEL.pt --include onnx)";
constexpr const char* kWebPage = "it is a web page, not ONNX; download the raw file instead";

constexpr Impostor kImpostors[] = {
    {0, "version https://git-lfs",
     "it is a Git LFS pointer, not the model; run `git lfs pull` in its repository"},
    {0, "PK\x03\x04", kPyTorch},
    {0, "\x80\x02", kPyTorch},
    {0, "\x80\x04", kPyTorch},
    {0, "KNAP", "it is already a compiled .knap file; give the ONNX model that it was made from"},
    {0, "RKNN",
     "it is a compiled .rknn file, which Knapper cannot read; give the ONNX model that it was made "
     "from"},
    {4, "TFL3",
     "it is a TensorFlow Lite model, not ONNX; convert it to ONNX first, for example with tf2onnx"},
    {0, "\x89HDF",
     "it is a Keras model, not ONNX; convert it to ONNX first, for example with tf2onnx"},
    {0, "\x1f\x8b"sv, "it is a gzip archive; unpack it first"},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<!doctype", kWebPage},
    {0, "<html", kWebPage},
};

}  // namespace

std::string domain_of(const std::string& written) { return written == "ai.onnx" ? "" : written; }

std::string operator_name(const onnx::NodeProto& node) {
  const std::string domain = domain_of(node.domain());
  return domain.empty() ? node.op_type() : domain + "." + node.op_type();
}

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

OnnxFile read_onnx_file(const std::string& path) {
  const MappedFile file(path);
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  require(!bytes.empty(), "it is empty; export or download the model again");
  for (const Impostor& impostor : kImpostors) {
    require(!bytes.substr(std::min(impostor.offset, bytes.size())).starts_with(impostor.start),
            impostor.advice);
  }
  require(bytes.size() <= INT_MAX,
          "it is past the 2 GiB that one ONNX file can hold; save its weights as external data");
  auto model = std::make_shared<onnx::ModelProto>();
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kMaxMessageDepth);
  const bool parsed = model->ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
  // The opsets are stored after the graph, so a file without them was cut, unless it predates them.
  if (!parsed || !model->has_graph() ||
      (model->opset_import().empty() && model->ir_version() >= 3)) {
    // Every exporter writes the IR version first.
    require(
        bytes[0] != '\x08',
        "it starts like an ONNX model, but is truncated or damaged; export or download it again");
    fail(KNAP_ERROR_MODEL, "it is not an ONNX model; export the model to ONNX and give that file");
  }
  OnnxFile result{path, model, {}, {}, std::ssize(bytes)};
  for (const auto& opset : model->opset_import()) {
    int64_t& version = result.opsets[domain_of(opset.domain())];
    version = std::max(version, opset.version());
  }
  return result;
}

}  // namespace knap::import
