// Relative errors, with each sample judged by itself.
#pragma once

#include <span>
#include <vector>

namespace knap::quantize {

// Sums of squares over one sample.
struct Squares {
  double difference = 0, original = 0;
};

// For each sample, the RMS of its difference over the RMS of its original. As a result may be all
// but zero, an original counts as no smaller than `least`, or than is usual among the samples whose
// inputs are no larger. `sizes` says how large those are, as size_of() does.
std::vector<double> relative_errors(std::span<const Squares> samples, std::span<const int> sizes,
                                    bool are_scores, double least);

}  // namespace knap::quantize
