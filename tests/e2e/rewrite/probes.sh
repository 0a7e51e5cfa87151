#!/usr/bin/env bash
# Static probes fire in copies, once each time and with their arguments.
. "$(dirname "$0")/common.sh"

cat >app.c <<'END'
#include "part.h"
#include <sys/sdt.h>
OPAQUE unsigned step(unsigned x)
{
    STAP_PROBE1(app, under_patch, x);
    HERE();
    if (x % 3 == 0)
        STAP_PROBE1(app, inside, x * 5);
    return x + 1;
}
void exercise(bool is_test) { for (unsigned x = 0; x < (is_test ? 8 : 3000);) x = step(x); }
END
gcc -O2 -I"$PROGRAMS" app.c "$PROGRAMS/main.c" -o app
check app

cat >commands <<'END'
break -probe-stap app:under_patch
break -probe-stap app:inside
commands 1 2
printf "fired %d\n", $_probe_arg0
continue
end
run test
END
fired() { gdb -q -batch -nx -x commands "$1" 2>errors | sed -n 's/^fired //p' | xargs; }
for program in app app.counting app.fast; do
  expect_equal "$(fired $program)" "0 0 1 2 3 15 4 5 6 30 7"
done
expect_in_copies 50
