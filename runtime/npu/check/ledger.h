// What has been found out about models on this board, so that no instance has to find it again.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace knap::npu {

enum class Remedy { kLayerToCpu, kKindToCpu, kJobPerLayer, kAllToCpu };

struct Finding {
  Remedy remedy;
  uint32_t subject;  // a step or a TaskKind, as the remedy needs
  std::string problem;
  bool timed_out;
};

// Threads may share it.
class Ledger {
  struct Record {
    std::vector<Finding> findings;
    bool checked = false;
  };

 public:
  // One model on one device. While it is open, other threads wait to open theirs.
  class Page {
   public:
    const std::vector<Finding>& findings() const { return record_.findings; }
    bool is_checked() const { return record_.checked; }
    void set_checked() { record_.checked = true; }
    void add(const Finding& finding);

   private:
    friend Ledger;
    Page(std::unique_lock<std::mutex> lock, Record& record, std::string file)
        : lock_(std::move(lock)), record_(record), file_(std::move(file)) {}

    std::unique_lock<std::mutex> lock_;
    Record& record_;
    std::string file_;
  };

  // Time-outs are also kept in `folder`, for later processes, unless it is empty or read-only.
  explicit Ledger(std::string folder = {}) : folder_(std::move(folder)) {}

  Page open(uint64_t model, const std::string& device);

 private:
  std::string folder_;
  std::mutex mutex_;
  std::map<std::string, Record> records_;
};

// KNAPPER_CACHE_DIR, or else knapper in the user's cache folder.
std::string cache_folder();

// It keeps its time-outs in cache_folder(). A child process gets a new one.
Ledger& process_ledger();

}  // namespace knap::npu
