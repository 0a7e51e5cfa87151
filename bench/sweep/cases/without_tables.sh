# Files with neither symbols nor unwind tables. This is read last, as it repeats other cases.
# shellcheck shell=bash disable=SC2154

# Debian's files, on the work of other cases. None of that work unwinds. The libraries for
# cryptography, numbers and video hold much assembly, with tables among it.
for name in python3 perl bash gawk lua php sqlite3 git zstd libcrypto libgmp libm libc cc1 ripgrep \
  busybox rust_tools; do
  work "bare_$name" without:tables "${FILES[$name]}"
  eval "case_bare_$name() { case_$name; }"
done

# Free Pascal's compiler is its own output.
work free_pascal '/usr/lib/x86_64-linux-gnu/fpc/*/ppcx64'
case_free_pascal() {
  fpc -O3 -al -FU. -o./shapes /run/project/tests/e2e/rewrite/programs/shapes.pas >/dev/null
  cat shapes.s
  ./shapes test 2>/dev/null
}

work twins /sweep/twins/{sqlite,numbers,numbers_static,demangle,words,shapes}
prepare_twins() {
  local programs=/run/project/bench/sweep/programs tests=/run/project/tests/e2e/rewrite/programs
  local llvm=/usr/lib/llvm-22 twin
  gcc -O2 -no-pie "$workloads/programs/sqlite_main.c" -l:libsqlite3.a -lm -o sqlite.twin
  gcc -O2 "$programs/numbers.c" -l:libcrypto.a -l:libgmp.a -o numbers.twin
  gcc -O2 -static -fuse-ld=gold "$programs/numbers.c" -lcrypto -lgmp -o numbers_static.twin
  clang++-22 -O2 -fuse-ld=lld -I$llvm/include "$programs/demangle.cc" $llvm/lib/libLLVMDemangle.a -o demangle.twin
  rustc -O -C panic=abort -C force-frame-pointers=yes "$tests/words.rs" -o words.twin
  fpc -O2 -Xs- -FU. -o./shapes.twin "$tests/shapes.pas"
  for twin in *.twin; do objcopy --strip-all -R .eh_frame -R .eh_frame_hdr "$twin" "${twin%.twin}"; done
}
case_twins() {
  /sweep/twins/sqlite <"$workloads/inputs/sqlite_test.sql"
  /sweep/twins/numbers
  OPENSSL_ia32cap=0 /sweep/twins/numbers_static
  nm -Dj "$lib/libstdc++.so.6" | cut -d@ -f1 | /sweep/twins/demangle
  /sweep/twins/words test 2>/dev/null
  /sweep/twins/shapes test 2>/dev/null
}
