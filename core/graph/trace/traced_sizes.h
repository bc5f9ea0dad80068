// The sizes that traced code computes with. It writes them as expressions over arrays that the trace has numbered.
#pragma once

#include "core/graph/ir/size_expression.h"
#include "core/graph/shapes/inference.h"

namespace tn {

class TracedSizes {
 public:
  // `inference` knows the shapes of this trace's sample.
  explicit TracedSizes(const Inference& inference) : inference_(inference) {}

  // The number by which expressions name that array.
  int64_t Number(const GraphEntry& array);
  const GraphEntry& ArrayOf(const SizeTerm& term) const;

  // The expression's value for the sample. Throws if only values could tell it.
  AttrValue Evaluate(std::string_view expression) const;
  // From now on, the graph holds only where the expression has its present value.
  void AddCondition(std::string_view expression);
  // The graph, with each output behind a node that checks the conditions which were added since serial `start`.
  // Those are then forgotten.
  Graph WithConditions(Graph graph, int64_t start);

  // Rewrites the expressions among a node's attributes to name its shape inputs, which it returns.
  // `data` is the node's first input, if it has one.
  Entries Bind(const Op& op, TextAttrs& text, const GraphEntry* data) const;

 private:
  struct Condition {
    int64_t serial;
    std::string expression;
  };

  std::string Renumbered(std::string_view expression, Entries& shape_inputs) const;
  std::string WithReshapeCodes(std::string_view shape, const GraphEntry& data) const;

  const Inference& inference_;
  Entries arrays_;
  std::map<std::pair<const GraphNode*, int>, int64_t> numbers_;
  std::vector<Condition> conditions_;
  int64_t check_count_ = 0;
};

// Whether a node of this operator can work these attributes out anew for each set of shapes.
// It cannot if they decide how many arrays it has, or the shapes of its parameters.
bool CanKeepExpressions(const Op& op, const TextAttrs& text);

}  // namespace tn
