/* Linkage of the symbols of a shared runtime. */
#pragma once

#define EXPORTED __attribute__((visibility("default")))

/* The default model may call malloc at a thread's first access. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
