#include "targets/rockchip/chips/rk3588/sim/task.h"

namespace knap::rk3588::sim {

void Task::expect_value(Field field, int64_t wanted) const {
  if ((*this)[field] == wanted) return;
  fail(KNAP_ERROR_DEVICE, wanted > field.limit() ? "erratum W2: " : "", field.name, " of ",
       register_table().find(field.offset)->title(), " is ", (*this)[field],
       ", but the task's other registers make it ", wanted);
}

}  // namespace knap::rk3588::sim
