#include "runtime/vision/yolo/fields.h"

#include <algorithm>

namespace knap::vision {
namespace {

class StoredFields : public Fields {
 public:
  StoredFields(const float* output, const FieldsWanted& wanted)
      : first_(output + wanted.table.first),
        table_(wanted.table),
        values_(wanted.count),
        marks_(wanted.are_scores ? wanted.predictions : 0) {}

  std::span<const float> read(size_t prediction) override {
    const float* first = first_ + prediction * table_.prediction_step;
    if (table_.field_step == 1) return {first, values_.size()};
    for (size_t field = 0; field < values_.size(); ++field)
      values_[field] = first[field * table_.field_step];
    return values_;
  }

  void screen(float least, std::vector<uint32_t>& predictions) override {
    mark([=](float value) { return value >= least; });
    for (uint32_t prediction = 0; prediction < marks_.size(); ++prediction) {
      if (marks_[prediction] != 0) predictions.push_back(prediction);
    }
  }

  bool holds_logits() override {
    mark([](float value) { return is_no_probability(value); });
    return std::ranges::max(marks_) != 0;
  }

 private:
  // In the order of the memory.
  template <class Test>
  void mark(Test test) {
    const size_t predictions = marks_.size();
    int32_t* marks = marks_.data();
    std::fill_n(marks, predictions, 0);
    for (size_t field = 0; table_.prediction_step == 1 && field < values_.size(); ++field) {
      const float* values = first_ + field * table_.field_step;
      for (size_t at = 0; at < predictions; ++at) marks[at] |= test(values[at]) ? 1 : 0;
    }
    for (size_t at = 0; table_.prediction_step != 1 && at < predictions; ++at)
      marks[at] = std::ranges::any_of(read(at), test) ? 1 : 0;
  }

  const float* first_;
  Table table_;
  std::vector<float> values_;
  std::vector<int32_t> marks_;
};

}  // namespace

std::unique_ptr<Fields> stored_fields(const float* output, const FieldsWanted& wanted) {
  return std::make_unique<StoredFields>(output, wanted);
}

}  // namespace knap::vision
