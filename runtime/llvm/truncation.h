/* Keeps the process alive when another truncates the profile, as LLVM's runtime does when it is
 * given the same name. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Called in the handler of SIGBUS. If the address is one of the module's, replaces the mappings of
 * the file with private memory and returns true. */
typedef bool truncation_handler(uintptr_t address);

/* Does nothing if the program has a handler of its own, or ignores the signal. */
void truncation_watch(truncation_handler *handler);

/* Before the module is unloaded. */
void truncation_unwatch(void);
