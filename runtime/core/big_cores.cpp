#include "runtime/core/big_cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace knap {
namespace {

// Big cores differ among themselves, by binning or as a prime core, but by less than this.
constexpr double kLeastShareOfFastest = 0.82;
// Capacity counts work per cycle too, so it sets little cores much further apart.
constexpr double kLeastShareOfCapacity = 0.7;

// 0 if there is none.
int64_t number_in(const std::string& path) {
  int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

// Empty unless every core has the file.
std::vector<int> best_by(const std::vector<int>& cores, const std::string& cpu_folder,
                         const char* file, double least_share) {
  std::vector<double> ratings;
  for (const int core : cores) {
    const int64_t rating = number_in(cpu_folder + "/cpu" + std::to_string(core) + "/" + file);
    if (rating <= 0) return {};
    ratings.push_back(static_cast<double>(rating));
  }
  std::vector<int> best;
  for (size_t i = 0; i < cores.size(); ++i) {
    if (ratings[i] >= least_share * std::ranges::max(ratings)) best.push_back(cores[i]);
  }
  return best;
}

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return {};
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

std::vector<int> big_cores(const std::vector<int>& cores, const std::string& cpu_folder) {
  std::vector<int> big = best_by(cores, cpu_folder, "cpu_capacity", kLeastShareOfCapacity);
  if (big.empty())
    big = best_by(cores, cpu_folder, "cpufreq/cpuinfo_max_freq", kLeastShareOfFastest);
  return big.empty() ? cores : big;
}

void stay_on(const std::vector<int>& cores) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int core : cores) CPU_SET(core, &wanted);
  sched_setaffinity(0, sizeof wanted, &wanted);
}

}  // namespace knap
