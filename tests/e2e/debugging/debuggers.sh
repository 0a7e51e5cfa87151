#!/usr/bin/env bash
# In gdb and lldb, breakpoints by name and by line stop as they do in the original, with the same
# frames. A variable has its value or none.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

builds="gdb $CXX -O2 -gdwarf-5 -fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables"
[[ $TARGET != x86_64 ]] || builds="both g++ -O2 -gdwarf-5
gdb g++ -O2 -gdwarf-4 -fno-pie -no-pie -gz -fno-exceptions -fno-asynchronous-unwind-tables
gdb g++ -O2 -gdwarf-5 -gsplit-dwarf
gdb clang++-14 -O2 -gdwarf-4 -fno-exceptions -fno-asynchronous-unwind-tables
both clang++-22 -O2 -gdwarf-5 -fuse-ld=lld -ffunction-sections"

while read -ra build; do
  build_debugged "${build[@]:1}"
  train app
  optimize app
  compare_stops $GDB
  [[ ${build[0]} == gdb ]] || compare_stops lldb-22
done <<<"$builds"

[[ $TARGET == x86_64 ]] || exit 0
echo "a breakpoint on a folded function stops in the shared copy"
cat >twins.c <<'END'
__attribute__((noipa)) int first(int n) {
  int sum = 0; while (n > 1) n = n & 1 ? 3 * n + 1 : n / 2, sum++; return sum; }
__attribute__((noipa)) int second(int n) {
  int sum = 0; while (n > 1) n = n & 1 ? 3 * n + 1 : n / 2, sum++; return sum; }
int main(int argc, char **argv) {
  int sum = 0;
  for (int i = 1; i < 900; i++) sum += (argc > 1 ? 0 : first(i)) + second(i);
  return sum == 0; }
END
gcc -O1 -g twins.c -o twins
hone tune twins -o twins.fast --runs 0 --keep-calls -- {} >said 2>&1
expect_match said '1 of them folded'
for place in second twins.c:4; do
  gdb -q -batch -nx -ex "break $place" -ex run -ex 'print n' --args ./twins.fast second >said 2>&1
  expect_match said '^[$]1 = 1$'
done
