#include "runtime/instance.h"

#include "runtime/fallback.h"

namespace knap {

Instance::Instance(const std::shared_ptr<const Model>& model, int threads,
                   const npu::Policy& policy) {
  for (size_t plan = 0; plan < model->programs().size(); ++plan)
    executors_.push_back(start_executor(program_of(model, plan), threads, policy));
  gather_warnings();
}

void Instance::check_process() const {
  if (is_inherited())
    fail(KNAP_ERROR_ARGUMENT,
         "the instance was created before fork(); create a new one from the model in this process");
}

void Instance::warn(const std::string& text) {
  if (std::ranges::find(warnings_, text) == warnings_.end()) warnings_.push_back(text);
}

void Instance::gather_warnings() {
  for (const auto& each : executors_) {
    for (const std::string& text : each->warnings()) warn(text);
  }
}

void Instance::claim() {
  check_process();
  State found = State::kIdle;
  if (state_.compare_exchange_strong(found, State::kRunning)) return;
  fail(KNAP_ERROR_ARGUMENT,
       found == State::kRunning
           ? "the instance is running on another thread; create one for each thread"
           : "the instance has a submitted run; wait for it first, or create one for each frame in "
             "flight");
}

void Instance::release_after(FunctionRef<void()> work) {
  const auto release = [](Instance* self) { self->state_ = State::kIdle; };
  const std::unique_ptr<Instance, decltype(release)> held(this);
  try {
    work();
  } catch (const Error&) {
    gather_warnings();
    throw;
  }
  gather_warnings();
}

void Instance::do_now(FunctionRef<void()> work) {
  claim();
  release_after(work);
}

void Instance::use_plan(size_t plan) {
  if (plan >= executors_.size())
    fail(KNAP_ERROR_ARGUMENT, "there is no plan ", plan, ": the model has ", executors_.size());
  do_now([&] { named_plan_ = plan; });
}

void Instance::submit(FunctionRef<void()> prepare, std::function<void()> work) {
  claim();
  try {
    prepare();
    descriptor();
    background_.value().start(std::move(work));
  } catch (...) {
    state_ = State::kIdle;
    throw;
  }
  state_ = State::kSubmitted;
}

void Instance::wait() {
  check_process();
  State found = State::kSubmitted;
  if (!state_.compare_exchange_strong(found, State::kRunning))
    fail(KNAP_ERROR_ARGUMENT, "there is nothing to wait for; submit first");
  release_after([&] { background_.value().wait(); });
}

int Instance::descriptor() {
  check_process();
  return (background_ ? *background_ : background_.emplace()).descriptor();
}

size_t Instance::plan_for(std::span<const knap_input> inputs) const {
  const auto fits = [&](const auto& each) {
    return std::ranges::equal(
        inputs, each->program().plan().inputs, {}, &knap_input::bytes,
        [](const auto& port) { return static_cast<size_t>(port_type(*port).bytes()); });
  };
  if (executors_.size() == 1) return 0;
  if (named_plan_ && fits(executors_[*named_plan_])) return *named_plan_;
  const ptrdiff_t count = std::ranges::count_if(executors_, fits);
  if (count == 1) return std::ranges::find_if(executors_, fits) - executors_.begin();
  fail(KNAP_ERROR_ARGUMENT, "the inputs' sizes fit ", count, " of the model's ", executors_.size(),
       " plans; ",
       count == 0 ? "knap_model_plan_input() gives their shapes"
                  : "name one with knap_instance_use_plan()");
}

void Instance::run(std::span<const knap_input> inputs, std::span<const knap_output> outputs) {
  const size_t plan = plan_for(inputs);
  executors_[plan]->set_run_number(runs_++);
  executors_[plan]->run(inputs, outputs);
  plan_ = plan;
}

}  // namespace knap
