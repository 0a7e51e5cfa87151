/* What every unit test includes: cmocka, and a seeded generator for property tests. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/random.h"

#include <cmocka.h>
