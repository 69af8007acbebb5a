#include "quantize/handover.h"

#include <cstdlib>
#include <cstring>

namespace knap::quantize {

Handover::Handover() {
  std::error_code ignored;
  std::string name = std::filesystem::temp_directory_path(ignored) / "knapper-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    fail(KNAP_ERROR_FILE, name, ": ", std::strerror(errno),
         "; set TMPDIR to a folder that you can write");
  folder = name;
}

Handover::~Handover() {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

}  // namespace knap::quantize
