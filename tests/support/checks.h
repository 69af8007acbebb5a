#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <vector>

#include "runtime/core/error.h"

namespace knap::test {

inline auto fails_with(const std::string& part) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(part));
}

// Each value is within tolerance * (1 + |expected|). Reports the first that is not.
template <class T>
testing::AssertionResult all_close(const std::vector<T>& actual, const std::vector<T>& expected,
                                   double tolerance = 0) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  for (size_t i = 0; i < actual.size(); ++i) {
    const double got = actual[i];
    const double wanted = expected[i];
    const double allowed = std::isfinite(wanted) ? tolerance * (1 + std::abs(wanted)) : 0;
    if (got != wanted && !(std::abs(got - wanted) <= allowed))
      return testing::AssertionFailure() << "value " << i << " is " << got << ", not " << wanted;
  }
  return testing::AssertionSuccess();
}

}  // namespace knap::test
