/* A tuned program asks for its allocator by the name of a library that is part of every glibc, and
 * has been empty since 2.34. Where its search path has no allocator, the loader takes that library,
 * and the program runs as it would without one. */
#pragma once

#define FALLBACK_LIBRARY "libanl.so.1"
