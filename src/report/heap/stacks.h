/* A heap profile's stacks as text and as JSON. */
#pragma once
#include "report/heap/report.h"

void print_heap_stack(const struct heap_profile *profile, uint32_t stack,
                      const struct heap_report *report);

/* Adds the member "frames". */
void heap_stack_in_json(const struct heap_profile *profile, uint32_t stack, struct json *json);
