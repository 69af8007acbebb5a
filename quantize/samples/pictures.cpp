#include "quantize/samples/pictures.h"

#include <dlfcn.h>

#include "quantize/codecs/codecs.h"
#include "runtime/core/error.h"
#include "runtime/core/mapped_file.h"
#include "support/pictures.h"

namespace knap::quantize {
namespace {

#ifdef KNAPPER_LINKED_CODECS
io::Decoder* load_decoder() { return knapper_decode_picture; }
#else
// The program's run path leads to the module.
io::Decoder* load_decoder() {
  void* module = dlopen("libknapper-codecs.so", RTLD_LAZY);
  void* function = module == nullptr ? nullptr : dlsym(module, "knapper_decode_picture");
  if (function == nullptr) {
    fail(KNAP_ERROR_FILE, "cannot load the picture codecs (", dlerror(),
         "); free some memory, or install Knapper and OpenCV again");
  }
  return reinterpret_cast<io::Decoder*>(function);
}
#endif

}  // namespace

void fail_for_picture_memory() {
  fail(KNAP_ERROR_MEMORY, "out of memory while reading it; free some, or scale the picture down");
}

cv::Mat decode_picture(const std::string& path) {
  const MappedFile file(path);
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  static io::Decoder* const decode = load_decoder();
  cv::Mat picture;
  try {
    const io::PixelLimit limit;
    if (!io::is_cut_jpeg(bytes)) picture = io::decode_picture(bytes, decode);
  } catch (const std::length_error& error) {
    fail(KNAP_ERROR_MODEL, error.what(), ", or take it out");
  } catch (const std::bad_alloc&) {
    fail_for_picture_memory();
  }
  require(!picture.empty(),
          "it is not a picture that can be read, or is truncated; save it as JPEG or PNG, or take "
          "it out");
  return picture;
}

}  // namespace knap::quantize
