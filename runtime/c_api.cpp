// The C API: argument checks, and exceptions turned into statuses.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "runtime/c_handles.h"
#include "runtime/executor.h"
#include "runtime/npu/drivers/drivers.h"

using knap::fail;

struct knap_model {
  std::shared_ptr<const knap::Program> program;
  std::vector<knap_tensor_info> inputs;
  std::vector<knap_tensor_info> outputs;
};

struct knap_instance {
  knap::Executor executor;
  std::atomic_flag running;
  pid_t process = getpid();

  // Then its threads are gone, its NPU memory is unmapped or the parent's, and a run may be half
  // done.
  bool is_inherited() const { return process != getpid(); }
};

namespace {

// Fixed, so that reporting a failed allocation needs none.
thread_local std::array<char, 1024> last_error;

knap_status report(knap_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

knap_status guarded(knap::FunctionRef<void()> body) noexcept {
  try {
    body();
    return KNAP_OK;
  } catch (const knap::Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(KNAP_ERROR_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(KNAP_ERROR_MEMORY, "out of memory");
  } catch (const std::system_error&) {
    return report(KNAP_ERROR_MEMORY, "the system could not start a thread; ask for fewer");
  } catch (const std::exception& error) {
    return report(KNAP_ERROR_INTERNAL, error.what());
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) fail(KNAP_ERROR_ARGUMENT, "the argument '", name, "' is null");
  return pointer;
}

constexpr const char* kInherited =
    "the instance was created before fork(); create a new one from the model in this process";

std::vector<knap_tensor_info> describe(const std::vector<std::unique_ptr<knap::fb::PortT>>& ports) {
  std::vector<knap_tensor_info> infos;
  infos.reserve(ports.size());
  for (const auto& port : ports) {
    infos.push_back({port->name.c_str(), static_cast<knap_type>(port->type), port->shape.size(),
                     port->shape.data(), static_cast<size_t>(knap::port_type(*port).bytes()),
                     static_cast<knap_color>(port->color), static_cast<knap_resize>(port->fit)});
  }
  return infos;
}

knap_model* make_model(const std::shared_ptr<const knap::Model>& model) {
  const auto program = knap::program_of(model);
  return new knap_model{program, describe(program->plan().inputs),
                        describe(program->plan().outputs)};
}

template <class Info>
const Info* pick(const std::vector<Info>& infos, size_t index, const char* what) {
  if (index >= infos.size())
    fail(KNAP_ERROR_ARGUMENT, "there is no ", what, " ", index, ": the model has ", infos.size());
  return &infos[index];
}

// A caller built against an older header passes fewer fields, and gets the defaults for the rest.
knap_options read_options(const knap_options* passed) {
  constexpr size_t kFirstSize = 8;
  knap_options options = KNAP_OPTIONS_INIT;
  if (passed == nullptr) return options;
  if (passed->struct_size < kFirstSize)
    fail(KNAP_ERROR_ARGUMENT, "start the options from KNAP_OPTIONS_INIT");
  std::memcpy(&options, passed, std::min<size_t>(passed->struct_size, sizeof options));
  if (options.threads > knap::kMaxThreads) {
    fail(KNAP_ERROR_ARGUMENT, options.threads, " threads are past the limit of ",
         knap::kMaxThreads);
  }
  if (options.device > KNAP_DEVICE_CPU)
    fail(KNAP_ERROR_ARGUMENT, options.device, " is not a knap_device");
  return options;
}

knap::npu::Policy npu_policy(const knap_options& options) {
  if (options.device == KNAP_DEVICE_CPU) return {};
  return {.open = [] { return knap::npu::open_device(); },
          .required = options.device == KNAP_DEVICE_NPU,
          .check = options.skip_npu_check == 0,
          .ledger = &knap::npu::process_ledger(),
          .shelf = &knap::npu::process_shelf()};
}

}  // namespace

const char* knap_version() { return KNAPPER_VERSION; }

const char* knap_chip(size_t index) {
  return index < knap::npu::chips().size() ? knap::npu::chips()[index]->name.data() : nullptr;
}

const char* knap_last_error() { return last_error.data(); }

knap_status knap_model_load_file(const char* path, knap_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    *model = make_model(knap::Model::from_file(given(path, "path")));
  });
}

knap_status knap_model_load_memory(const void* data, size_t bytes, knap_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    *model = make_model(
        knap::Model::from_memory({static_cast<const std::byte*>(given(data, "data")), bytes}));
  });
}

void knap_model_free(knap_model* model) { delete model; }

size_t knap_model_input_count(const knap_model* model) {
  return model == nullptr ? 0 : model->inputs.size();
}

size_t knap_model_output_count(const knap_model* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

knap_status knap_model_input(const knap_model* model, size_t index, const knap_tensor_info** info) {
  return guarded(
      [&] { *given(info, "info") = pick(given(model, "model")->inputs, index, "input"); });
}

knap_status knap_model_output(const knap_model* model, size_t index,
                              const knap_tensor_info** info) {
  return guarded(
      [&] { *given(info, "info") = pick(given(model, "model")->outputs, index, "output"); });
}

const char* knap_model_metadata(const knap_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  for (const auto& entry : model->program->model().metadata()) {
    if (entry->name == key) return entry->value.c_str();
  }
  return nullptr;
}

knap_status knap_instance_create(const knap_model* model, const knap_options* options,
                                 knap_instance** instance) {
  return guarded([&] {
    *given(instance, "instance") = nullptr;
    const knap_options chosen = read_options(options);
    *instance = new knap_instance{
        {given(model, "model")->program, static_cast<int>(chosen.threads), npu_policy(chosen)}};
  });
}

knap_status knap::create_instance(const knap_model* model, const knap_options* options, PolicyFor policy, knap_instance** instance) {
  return guarded([&] {
    *instance = new knap_instance{{model->program, static_cast<int>(read_options(options).threads), policy(model->program->model().target())}};
  });
}

void knap_instance_free(knap_instance* instance) {
  if (instance != nullptr && !instance->is_inherited()) delete instance;
}

const char* knap_instance_device(const knap_instance* instance) {
  return instance == nullptr ? nullptr : instance->executor.device_name();
}

const char* knap_instance_warning(const knap_instance* instance, size_t index) {
  if (instance == nullptr || index >= instance->executor.warnings().size()) return nullptr;
  return instance->executor.warnings()[index].c_str();
}

knap_status knap_run(knap_instance* instance, const knap_input* inputs, size_t input_count,
                     const knap_output* outputs, size_t output_count) {
  if (instance != nullptr && instance->is_inherited())
    return report(KNAP_ERROR_ARGUMENT, kInherited);
  if (instance != nullptr && instance->running.test_and_set()) {
    return report(KNAP_ERROR_ARGUMENT,
                  "the instance is running on another thread; create one for each thread");
  }
  const knap_status status = guarded([&] {
    if (input_count > 0) given(inputs, "inputs");
    if (output_count > 0) given(outputs, "outputs");
    given(instance, "instance")->executor.run({inputs, input_count}, {outputs, output_count});
  });
  if (instance != nullptr) instance->running.clear();
  return status;
}

knap_status knap_instance_output_shape(const knap_instance* instance, size_t index,
                                       const int64_t** shape, size_t* rank) {
  return guarded([&] {
    if (given(instance, "instance")->is_inherited()) fail(KNAP_ERROR_ARGUMENT, kInherited);
    const knap::Shape& real = *pick(instance->executor.output_shapes(), index, "output");
    *given(shape, "shape") = real.begin();
    *given(rank, "rank") = real.rank();
  });
}
