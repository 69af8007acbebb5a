// For LD_PRELOAD. KILL_AT=fsync, linkat or rename sends SIGKILL there, and NO_TMPFILE=1 acts as a
// file system that has no unnamed files.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void reach(const char* call) {
  const char* fatal = getenv("KILL_AT");
  if (fatal != NULL && strstr(fatal, call) != NULL) raise(SIGKILL);
}

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  const int mode = unnamed || (flags & O_CREAT) != 0 ? va_arg(rest, int) : 0;
  va_end(rest);
  if (!unnamed || getenv("NO_TMPFILE") == NULL) return openat64(AT_FDCWD, path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}

int fsync(int file) {
  reach("fsync");
  return (int)syscall(SYS_fsync, file);
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  reach("linkat");
  return (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) {
  reach("rename");
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
