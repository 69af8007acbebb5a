// What newer headers call and glibc 2.27 lacks. Each library gets a hidden copy.
#include <stdarg.h>

// Zero is always safe: reference counts are then atomic.
char __libc_single_threaded = 0;

// The layout of struct stat, as the old entry points number it.
#if defined(__x86_64__)
enum { kLayout = 1 };
#elif defined(__aarch64__)
enum { kLayout = 0 };
#else
enum { kLayout = 3 };
#endif

#define STAT(name, old_name, File)            \
  int old_name(int layout, File file, void*); \
  int name(File file, void* status) { return old_name(kLayout, file, status); }

STAT(stat, __xstat, const char*)
STAT(stat64, __xstat64, const char*)
STAT(lstat, __lxstat, const char*)
STAT(lstat64, __lxstat64, const char*)
STAT(fstat, __fxstat, int)
STAT(fstat64, __fxstat64, int)

int getentropy(void* bytes, __SIZE_TYPE__ count);

unsigned arc4random(void) {
  unsigned value = 0;
  if (getentropy(&value, sizeof value) != 0) __builtin_abort();
  return value;
}

int fcntl(int file, int command, ...);

int fcntl64(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return fcntl(file, command, argument);
}
