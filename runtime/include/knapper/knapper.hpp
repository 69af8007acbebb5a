// A header-only C++17 wrapper over knapper.h: it owns the handles and throws knapper::Error.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "knapper/knapper.h"

namespace knapper {

class Error : public std::runtime_error {
 public:
  Error(knap_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  knap_status status() const { return status_; }

 private:
  knap_status status_;
};

namespace detail {
inline void check(knap_status status) {
  if (status != KNAP_OK) throw Error(status, knap_last_error());
}

inline std::vector<std::string> warnings_of(const knap_instance* instance) {
  std::vector<std::string> all;
  while (const char* warning = knap_instance_warning(instance, all.size()))
    all.emplace_back(warning);
  return all;
}
}  // namespace detail

class Model {
 public:
  static Model from_file(const std::string& path) {
    knap_model* model = nullptr;
    detail::check(knap_model_load_file(path.c_str(), &model));
    return Model(model);
  }
  static Model from_memory(const void* data, size_t bytes) {
    knap_model* model = nullptr;
    detail::check(knap_model_load_memory(data, bytes, &model));
    return Model(model);
  }

  size_t input_count() const { return knap_model_input_count(get()); }
  size_t output_count() const { return knap_model_output_count(get()); }
  size_t plan_count() const { return knap_model_plan_count(get()); }
  const knap_tensor_info& input(size_t index, size_t plan = 0) const {
    return info(knap_model_plan_input, plan, index);
  }
  const knap_tensor_info& output(size_t index, size_t plan = 0) const {
    return info(knap_model_plan_output, plan, index);
  }
  // Null if the model has no such entry.
  const char* metadata(const std::string& key) const {
    return knap_model_metadata(get(), key.c_str());
  }
  const knap_model* get() const { return handle_.get(); }

 private:
  explicit Model(knap_model* model) : handle_(model, knap_model_free) {}

  const knap_tensor_info& info(decltype(knap_model_plan_input)* query, size_t plan,
                               size_t index) const {
    const knap_tensor_info* result = nullptr;
    detail::check(query(get(), plan, index, &result));
    return *result;
  }

  std::unique_ptr<knap_model, decltype(&knap_model_free)> handle_;
};

class Instance {
 public:
  explicit Instance(const Model& model, const knap_options& options = KNAP_OPTIONS_INIT) {
    knap_instance* instance = nullptr;
    detail::check(knap_instance_create(model.get(), &options, &instance));
    handle_.reset(instance);
  }
  // Takes it over.
  explicit Instance(knap_instance* instance) { handle_.reset(instance); }

  void run(const std::vector<knap_input>& inputs, const std::vector<knap_output>& outputs) {
    detail::check(knap_run(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }
  void use_plan(size_t plan) { detail::check(knap_instance_use_plan(get(), plan)); }
  // run() in two halves. The descriptor is readable once wait() would not block.
  void submit(const std::vector<knap_input>& inputs, const std::vector<knap_output>& outputs) {
    detail::check(knap_submit(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }
  void wait() { detail::check(knap_wait(get())); }
  int descriptor() {
    int number = -1;
    detail::check(knap_instance_descriptor(get(), &number));
    return number;
  }
  // In the last run. Smaller than the model's where a size depends on the data.
  std::vector<int64_t> output_shape(size_t index) const {
    const int64_t* shape = nullptr;
    size_t rank = 0;
    detail::check(knap_instance_output_shape(get(), index, &shape, &rank));
    return {shape, shape + rank};
  }
  std::string device() const { return knap_instance_device(get()); }
  std::vector<std::string> warnings() const { return detail::warnings_of(get()); }
  knap_instance* get() const { return handle_.get(); }

 private:
  std::unique_ptr<knap_instance, decltype(&knap_instance_free)> handle_{nullptr,
                                                                        knap_instance_free};
};

}  // namespace knapper
