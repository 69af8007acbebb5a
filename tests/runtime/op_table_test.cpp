#include "runtime/ops/op.h"
#include "tests/support/checks.h"

namespace knap::test {
namespace {

TEST(OpTable, HasEveryOperatorOfTheSchema) {
  for (const fb::Op id : fb::EnumValuesOp()) {
    if (id == fb::Op::NONE) continue;
    // The look-up reads only the tag, so any attributes will do.
    fb::OpUnion op;
    op.Set(fb::SelectT{});
    op.type = id;
    EXPECT_NO_THROW(op_def(op)) << fb::EnumNameOp(id);
    op.type = fb::Op::Select;
  }
}

}  // namespace
}  // namespace knap::test
