#!/usr/bin/env bash
# perf names the copies, and walks the stack through them.
# plain-only
. "$(dirname "$0")/common.sh"

cat >app.c <<'END'
#include "part.h"
OPAQUE unsigned spin(unsigned x) { for (int i = 0; i < 3000; i++) x = x & 1 ? x * 3 + 1 : x / 2 + i; return x; }
OPAQUE unsigned middle(unsigned x) { HERE(); return spin(x) + 1; }
void exercise(bool is_test) { unsigned x = 0; for (int i = 0; i < (is_test ? 9000 : 200); i++) x += middle(x); printf("%u\n", x); }
END
gcc -O2 -g -I"$PROGRAMS" app.c "$PROGRAMS/main.c" -o app
train app
optimize app

observe perf record -q -N -e cpu-clock:u -c 1000000 --call-graph dwarf,1024 -o perf.data ./app.fast test >actual
diff app.test actual
perf script -i perf.data -F ip,sym --no-inline | awk -v RS= '{ print $1, $2, $4, $6 }' >stacks
named=$(grep -c ' spin middle exercise$' stacks)
((named >= 10 && named * 10 >= $(wc -l <stacks) * 8)) || die "few samples are named: $(head stacks)"
# perf gives addresses in the file, where the copies come after all the original's code.
sampled=0x$(awk '$2 == "spin" { print $1; exit }' stacks)
((sampled > 0x$(objdump -h app.fast | awk '$2 == ".fini" { print $6 }'))) || die "$sampled is no copy"
