#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace knap {

// FNV-1a. It tells files apart, and is no defence against forgery. Users' files hold its results,
// so they can never change.
class Checksum {
 public:
  void add(std::span<const std::byte> bytes);
  void add_number(int64_t number) { add(std::as_bytes(std::span(&number, 1))); }
  // With its length, so that neighbours cannot run into each other.
  template <class List>
  void add_list(const List& list) {
    add_number(list.end() - list.begin());
    add(std::as_bytes(std::span(list.begin(), list.end())));
  }

  uint64_t number() const { return state_; }
  std::string text() const;

 private:
  uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace knap
