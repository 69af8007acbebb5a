// Editing, verifying and printing a graph.
#include "compiler/ir/dump.h"
#include "compiler/ir/verify.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"

namespace knap::test {
namespace {

using ir::ValueId;

class Ir : public testing::Test {
 protected:
  Ir() {
    x = graph.add_input({"x"}, {Type::F32, {2, 3}});
    graph.set_origin({"shift", 0});
    shifted = ir::binary(graph, fb::BinaryKind::Sub, x, ir::constant<float>(graph, {1, 2, 3}));
    graph.set_origin({"turn", 1});
    turned = ir::transpose(graph, shifted, {1, 0});
    graph.add_output({"y", turned});
  }

  // The graph's own methods cannot break it.
  ir::Value& damage(ValueId value) { return const_cast<ir::Value&>(graph[value]); }
  void verify() const { ir::verify(graph); }

  ir::Graph graph;
  ValueId x, shifted, turned;
};

TEST_F(Ir, DumpHasOneLineForEachNeededNode) {
  ir::unary(graph, x, fb::UnaryKind::Exp);
  EXPECT_EQ(ir::dump(graph),
            "input %0: float32 2x3  # x\n"
            "%1: float32 2x3 = Binary(%0, const float32 3) { kind: Sub }  # shift\n"
            "%2: float32 3x2 = Transpose(%1) { order: [ 1, 0 ] }  # turn\n"
            "output %2  # y\n");
}

TEST_F(Ir, ConstantsFoldWithoutANode) {
  const ValueId list = ir::constant<float>(graph, {1, 2, 3});
  const ValueId squares = ir::binary(graph, fb::BinaryKind::Mul, list, list);
  EXPECT_EQ(graph.node_count(), 2);
  EXPECT_THAT(ir::floats_of(graph, squares), testing::ElementsAre(1, 4, 9));
}

TEST_F(Ir, ANodeThatBreaksItsRuleIsNotAdded) {
  EXPECT_THAT([&] { ir::reshape(graph, x, {5}); }, fails_with("2x3 cannot become 5"));
  EXPECT_NO_THROW(verify());
}

TEST_F(Ir, ReplaceMovesReadersAndRemovesWhatIsLeftOver) {
  graph.replace(shifted, x);
  EXPECT_NO_THROW(verify());
  EXPECT_EQ(graph.order().size(), 1);
  EXPECT_EQ(graph.only_reader(x), graph.producer(turned));
}

TEST_F(Ir, VerifierFindsAWrongShape) {
  damage(turned).shape = {2, 3};
  EXPECT_THAT([&] { verify(); }, fails_with("node 'turn': its outputs break its shape rule"));
}

TEST_F(Ir, VerifierFindsAMissingReader) {
  damage(shifted).readers.clear();
  EXPECT_THAT([&] { verify(); }, fails_with("missing from its input's readers"));
}

TEST_F(Ir, VerifierFindsADeadNodeUntilItIsPruned) {
  ir::unary(graph, x, fb::UnaryKind::Exp);
  EXPECT_THAT([&] { verify(); }, fails_with("value 'x' has a stale reader"));
  graph.prune();
  EXPECT_NO_THROW(verify());
}

TEST_F(Ir, VerifierFindsUndefinedValues) {
  damage(shifted).producer.reset();
  EXPECT_THAT([&] { verify(); }, fails_with("not defined before it"));
  damage(turned).producer.reset();
  EXPECT_THAT([&] { verify(); }, fails_with("output 'y' is not defined"));
}

TEST_F(Ir, VerifierFindsACycle) {
  graph.replace(x, ir::reshape(graph, turned, {2, 3}));
  EXPECT_THAT([&] { verify(); }, fails_with("not defined before it"));
}

TEST(Verifier, RefusesMeaningsThatDoNotFitTheirValue) {
  const auto verifying = [](Type type, const std::function<void(ir::Graph&, ir::ValueId)>& mark) {
    return [=] {
      ir::Graph graph;
      const ir::ValueId x = graph.add_input({"x"}, {type, {1, 3, 2, 2}});
      graph.add_output({"y", ir::reshape(graph, x, {12})});
      mark(graph, x);
      ir::verify(graph);
    };
  };
  const auto scaled = [](const ir::Quant& quant) {
    return [=](ir::Graph& graph, ir::ValueId x) { graph.set_quant(x, quant); };
  };
  EXPECT_NO_THROW(verifying(Type::I8, scaled({{1, 2, 3}, {0}}))());
  EXPECT_THAT(verifying(Type::F32, scaled({{1}, {0}})), fails_with("float32 value has a scale"));
  EXPECT_THAT(verifying(Type::I8, scaled({{1, 2}, {0}})), fails_with("do not fit the channels"));
  EXPECT_THAT(verifying(Type::I8, scaled({{0}, {0}})), fails_with("scale of zero"));
  EXPECT_THAT(verifying(Type::I8,
                        [](ir::Graph& g, ir::ValueId x) {
                          g.set_pin(x, {{1, 0}});
                        }),
              fails_with("is pinned"));
  EXPECT_THAT(verifying(Type::I8, [](ir::Graph& g, ir::ValueId x) { g.set_sum_units(x, {1}); }),
              fails_with("units of a sum"));
}

}  // namespace
}  // namespace knap::test
