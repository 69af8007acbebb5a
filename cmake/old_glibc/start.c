// For a program linked with --wrap=__libc_start_main. Today's start code leaves a program's
// constructors to the C library, which before glibc 2.34 has to be given a function that runs them.
typedef void Constructor(int, char**, char**);

extern Constructor *__init_array_start[], *__init_array_end[];

static void construct(int count, char** words, char** environment) {
  for (Constructor** next = __init_array_start; next != __init_array_end; ++next)
    (*next)(count, words, environment);
}

int __real___libc_start_main(void*, int, char**, Constructor*, void*, void*, void*);

int __wrap___libc_start_main(void* entry, int count, char** words, Constructor* unused,
                             void* finish, void* finish_loader, void* stack_end) {
  (void)unused;
  return __real___libc_start_main(entry, count, words, construct, finish, finish_loader, stack_end);
}
