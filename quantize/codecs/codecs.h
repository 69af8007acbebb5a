// OpenCV's picture codecs, in a module of their own. With them come over a hundred libraries, which
// take far longer to load than a small model takes to compile.
#pragma once

#include "support/pictures.h"

// As 8-bit BGR.
extern "C" [[gnu::visibility("default")]] knap::io::Decoder knapper_decode_picture;
