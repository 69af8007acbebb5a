// The arithmetic of a few output elements, cut out of a plan's last steps.
#pragma once

#include <vector>

#include "runtime/program.h"

namespace knap::vision {

// From -128 up.
using ByteTable = std::array<float, 256>;

struct Term {
  enum class Kind : uint8_t {
    kByte,      // a function of a byte in the arena
    kFloat,     // in the arena
    kConstant,  // a float of the model's
    kFunction,
    kBinary,
    kSoftmax,  // of its operands. It gives its own value and those of the kGiven terms behind it
    kGiven,
    kDot,  // of its operands' two halves
  };

  Kind kind;
  int64_t address = 0, step = 0;  // in bytes, and on for each further prediction
  const ByteTable* table = nullptr;
  const fb::OpUnion* op = nullptr;
  std::vector<uint32_t> operands = {};  // earlier terms
};

struct Recipe {
  std::vector<Term> terms;
  std::vector<uint32_t> results;

  // Whether `other` is what this one would be for that many predictions further on.
  bool leads_to(const Recipe& other, int64_t predictions) const;
  // `values` has room for each term.
  void evaluate(const Program& program, const std::byte* arena, int64_t prediction,
                float* values) const;
};

}  // namespace knap::vision
