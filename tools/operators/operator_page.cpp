#include "tools/operators/operator_page.h"

#include "compiler/ops/table.h"

namespace knap::tools {

std::string operator_page() {
  std::string page = R"(# ONNX operators

Knapper reads each operator by the rules of the model's opset, from 7 to 27. This page is written
by `knapper operators > docs/operators.md`, and a test fails if it is out of date.

- Floating-point values are computed in FP32, also in FP16 and double models.
- Strings, optionals, bfloat16 and the 8-bit and 4-bit floats are refused. Sequences and integers of
  2 and 4 bits are read inside a model, but not as its inputs or outputs.
- You can [supply an operator](models.md#your-own-operators) that is not listed.
- An input that decides a shape must be known at compile time. If it is an input of the model, the
  refusal shows the `--input-value` flag that fixes it.

[ONNX's node tests](onnx-node-tests.md) check these operators.

| Operator | Limits |
|---|---|
)";
  for (const ops::Operator& entry : ops::all_operators())
    page += join_text("| ", entry.name, " | ", entry.limits, " |\n");
  return page;
}

}  // namespace knap::tools
