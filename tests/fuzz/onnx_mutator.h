// Changes to an ONNX model that leave it a protobuf message, and often a valid model.
#pragma once

#include <onnx/onnx_pb.h>

namespace knap::fuzz {

void mutate(onnx::ModelProto& model, unsigned seed);

// Adds the nodes of `tail`, whose first input becomes one of the model's outputs.
void chain(onnx::ModelProto& model, onnx::ModelProto tail, unsigned seed);

}  // namespace knap::fuzz
