// Preloaded, this counts the heap allocations of a process tree in the 8-byte file $ALLOCATION_COUNTER.
// The allocating is left to whichever malloc the program is linked with.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic uint64_t before_main;
static _Atomic uint64_t* counter = &before_main;

__attribute__((constructor)) static void map_counter(void) {
  const char* path = getenv("ALLOCATION_COUNTER");
  int file = path ? open(path, O_RDWR) : -1;
  void* shared = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) abort();
  close(file);
  counter = shared;
}

#define COUNT_AND_FORWARD(name, ...)         \
  static __typeof__(name)* _Atomic next;     \
  if (!next) next = dlsym(RTLD_NEXT, #name); \
  ++*counter;                                \
  return next(__VA_ARGS__)

void* malloc(size_t size) { COUNT_AND_FORWARD(malloc, size); }
void* calloc(size_t count, size_t size) { COUNT_AND_FORWARD(calloc, count, size); }
void* realloc(void* old, size_t size) { COUNT_AND_FORWARD(realloc, old, size); }
void* memalign(size_t alignment, size_t size) { COUNT_AND_FORWARD(memalign, alignment, size); }
void* aligned_alloc(size_t alignment, size_t size) { COUNT_AND_FORWARD(aligned_alloc, alignment, size); }
int posix_memalign(void** out, size_t alignment, size_t size) {
  COUNT_AND_FORWARD(posix_memalign, out, alignment, size);
}

// The operator new of libstdc++ calls malloc, and those of jemalloc and mimalloc do not. These replace all of them, so
// that each allocation counts once.

static void* or_abort(void* memory) {
  if (!memory) abort();
  return memory;
}

static void* plain_new(size_t size) { return or_abort(malloc(size ? size : 1)); }

static void* aligned_new(size_t size, size_t alignment) {
  void* memory = NULL;
  posix_memalign(&memory, alignment < sizeof memory ? sizeof memory : alignment, size ? size : 1);
  return or_abort(memory);
}

#define ALSO_NAMED(function, symbol) extern __typeof__(function) symbol __attribute__((alias(#function)))

ALSO_NAMED(plain_new, _Znwm);
ALSO_NAMED(plain_new, _Znam);
ALSO_NAMED(plain_new, _ZnwmRKSt9nothrow_t);
ALSO_NAMED(plain_new, _ZnamRKSt9nothrow_t);
ALSO_NAMED(aligned_new, _ZnwmSt11align_val_t);
ALSO_NAMED(aligned_new, _ZnamSt11align_val_t);
ALSO_NAMED(aligned_new, _ZnwmSt11align_val_tRKSt9nothrow_t);
ALSO_NAMED(aligned_new, _ZnamSt11align_val_tRKSt9nothrow_t);
