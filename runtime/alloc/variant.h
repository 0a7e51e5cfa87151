/* The one thing in which the builds of this library differ. */
#pragma once
#include <stdbool.h>

bool wants_huge_pages(char **environment);
