#include "tools/run/doctor.h"

#include "tests/support/on_kernel.h"

namespace knap::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Doctor : public OnEachKernel {
 protected:
  tools::Diagnosis diagnose() const {
    tools::Diagnosis found = tools::diagnose(*kernel);
    EXPECT_EQ(kernel->jobs, 0);
    EXPECT_EQ(kernel->files_and_buffers(), 0);
    return found;
  }
};

TEST_P(Doctor, NamesAWorkingBoard) {
  for (const bool has_tree : {true, false}) {
    kernel->shows_device_tree = has_tree;
    const tools::Diagnosis found = diagnose();
    EXPECT_TRUE(found.npu_works && found.fixes.empty());
    EXPECT_EQ(found.target, "rk3588");
    EXPECT_THAT(found.driver, HasSubstr(is_rocket() ? "rocket" : "rknpu 0.9.8"));
    EXPECT_THAT(found.driver, HasSubstr("Linux 6.1.0"));
  }
}

TEST_P(Doctor, SaysHowToGetAccess) {
  kernel->permitted = false;
  kernel->chip = "rk3566";
  const tools::Diagnosis found = diagnose();
  EXPECT_FALSE(found.npu_works);
  EXPECT_EQ(found.target, "rk3568");
  EXPECT_EQ(found.driver, is_rocket() ? "rocket" : "rknpu");
  EXPECT_THAT(found.fixes, Contains(HasSubstr("add this user to that file's group")));
}

TEST_P(Doctor, SendsOtherChipsToTheCpu) {
  kernel->chip = "rk3562";
  const tools::Diagnosis found = diagnose();
  EXPECT_THAT(found.chip, HasSubstr("rk3562"));
  EXPECT_EQ(found.target, "cpu");
  EXPECT_TRUE(found.fixes.empty());
}

INSTANTIATE_TEST_SUITE_P(On, Doctor, testing::Values(Driver::kRocket, Driver::kRknpu),
                         driver_label);

// A board with sysfs and no device files.
class SlowBoard final : public FakeKernel {
 public:
  SlowBoard() : FakeKernel("/dev/none", "none") {}
  std::vector<std::string> names_in(const std::string& folder) override {
    if (folder == "/sys/class/devfreq") return {"fb000000.gpu", "fdab0000.npu"};
    return {};
  }
  std::string read_text(const std::string& path) override {
    if (path.ends_with("npu/cur_freq")) return "300000000\n";
    if (path.ends_with("npu/max_freq")) return "1000000000\n";
    return path.ends_with("npu/governor") ? "powersave\n" : FakeKernel::read_text(path);
  }

 private:
  int driver_request(Lock& /*lock*/, int /*fd*/, uint32_t /*request*/,
                     void* /*argument*/) override {
    return misuse("a request");
  }
};

TEST(DoctorOnSysfs, FindsAMissingDriverAndAHeldClock) {
  SlowBoard board;
  const tools::Diagnosis found = tools::diagnose(board);
  EXPECT_EQ(found.clock, "300 MHz of at most 1000, governor powersave");
  EXPECT_THAT(found.fixes,
              testing::ElementsAre(HasSubstr("6.18"), HasSubstr("fdab0000.npu/governor")));
}

}  // namespace
}  // namespace knap::test
