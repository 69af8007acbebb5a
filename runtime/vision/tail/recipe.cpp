#include "runtime/vision/tail/recipe.h"

#include <cstring>

#include "runtime/model.h"
#include "runtime/ops/unary.h"

namespace knap::vision {
namespace {

float combined(const fb::BinaryT& op, float a, float b) {
  a += op.offset;
  if (op.kind == fb::BinaryKind::Add) return a + b;
  if (op.kind == fb::BinaryKind::Sub) return a - b;
  return op.kind == fb::BinaryKind::Mul ? a * b : a / b;
}

}  // namespace

bool Recipe::leads_to(const Recipe& other, int64_t predictions) const {
  return results == other.results &&
         std::ranges::equal(terms, other.terms, [&](const Term& a, const Term& b) {
           return a.kind == b.kind && a.table == b.table && a.op == b.op &&
                  a.operands == b.operands && a.address + predictions * a.step == b.address;
         });
}

void Recipe::evaluate(const Program& program, const std::byte* arena, int64_t prediction,
                      float* values) const {
  float* value = values;
  for (const Term& term : terms) {
    const int64_t address = term.address + prediction * term.step;
    const std::vector<uint32_t>& operands = term.operands;
    switch (term.kind) {
      case Term::Kind::kByte:
        *value = (*term.table)[static_cast<uint8_t>(arena[address]) ^ 128];
        break;
      case Term::Kind::kFloat:
        std::memcpy(value, arena + address, sizeof *value);
        break;
      case Term::Kind::kConstant:
        std::memcpy(value, &program.model().constants()[address], sizeof *value);
        break;
      case Term::Kind::kFunction:
        apply_function(term.op->AsUnary()->function, program.kernels(), values + operands[0], value,
                       1);
        break;
      case Term::Kind::kBinary:
        *value = combined(*term.op->AsBinary(), values[operands[0]], values[operands[1]]);
        break;
      case Term::Kind::kSoftmax:
        std::ranges::transform(operands, value, [&](uint32_t operand) { return values[operand]; });
        program.kernels().softmax(value, value, std::ssize(operands));
        break;
      case Term::Kind::kGiven:
        break;
      case Term::Kind::kDot:
        *value = 0;
        for (size_t i = 0, half = operands.size() / 2; i < half; ++i)
          *value += values[operands[i]] * values[operands[half + i]];
        break;
    }
    ++value;
  }
}

}  // namespace knap::vision
