#!/usr/bin/env bash
# A runtime that looks up its own return addresses is refused or pinned, with or without symbols.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

for tool in /usr/lib/go-1.19/bin/{go,gofmt}; do
  expect_failure 1 'a Go program' hone instrument "$tool" -o out
done
strip /usr/lib/go-1.19/bin/gofmt -o gofmt
expect_failure 1 'a Go program' hone instrument gofmt -o out

# The others are known by the tables that they keep.
echo 'int caml_frametable; int main() {}' | $CC -w -xc - -o ocaml
expect_failure 1 'OCaml program' hone instrument ocaml -o out
echo 'int stg_upd_frame_info; int main() {}' | $CC -w -xc - -o haskell
expect_failure 1 'GHC program' hone instrument haskell -o out
[[ ! -e out ]]

echo "V8's built-ins stay where they are, also without their names"
cat >v8.c <<'END'
#include <stdio.h>
extern char etext[];
typedef int entry(int (*callback)(void));
__attribute__((noipa, aligned(256))) int blob(int (*callback)(void)) { return 2 * callback(); }
__attribute__((noipa, aligned(256))) int builtin(int (*callback)(void)) { return 3 * callback(); }
static int is_original(void) { return (char *)__builtin_return_address(0) < etext; }
static volatile long offset = 256;
int main(void)
{
    entry *computed = (entry *)((char *)blob + offset);
    printf("%s %d %d\n", "JSRunMicrotasksEntry", blob(is_original), computed(is_original));
}
END
$CC -O2 -fno-toplevel-reorder -s v8.c -o v8
hone instrument v8 -o v8.counting >/dev/null
expect_equal "$(run ./v8)" "JSRunMicrotasksEntry 2 3"
expect_equal "$(run ./v8.counting)" "JSRunMicrotasksEntry 0 3"

echo "so do those that have no unwind records, and call each other"
cat >blob.c <<'END'
#include <stdio.h>
extern char etext[], blob[];
typedef int entry(int (*callback)(void));
/* The entry has an unwind record, and calls a chain of built-ins that ends at the callback. */
#ifdef __x86_64__
#define BUILTIN(call) "push %rbp\n" call "\npop %rbp\nret\n.balign 1024\n1:\n"
#define CALL_NEXT BUILTIN("call 1f")
#define CALL_BACK BUILTIN("call *%rdi")
#else
#define BUILTIN(call) "stp x29, x30, [sp, -16]!\n" call "\nldp x29, x30, [sp], 16\nret\n.balign 1024\n1:\n"
#define CALL_NEXT BUILTIN("bl 1f")
#define CALL_BACK BUILTIN("blr x0")
#endif
asm(".text\n.balign 1024\nblob:\n" CALL_NEXT ".cfi_startproc\n" CALL_NEXT ".cfi_endproc\n"
    ".rept 80\n" CALL_NEXT ".endr\n" CALL_BACK);
static int is_original(void) { return (char *)__builtin_return_address(0) < etext; }
static volatile long offset = 1024;
int main(void)
{
    printf("%s %d %d\n", "JSRunMicrotasksEntry", ((entry *)blob)(is_original), ((entry *)(blob + offset))(is_original));
}
END
$CC -O2 -s blob.c -o blob
hone instrument blob -o blob.counting >/dev/null
expect_equal "$(run ./blob.counting)" "JSRunMicrotasksEntry 1 1"
hone optimize blob -p blob.counting.profile -o blob.fast --shuffle 1 --json >report
expect_equal "$(run ./blob.fast)" "JSRunMicrotasksEntry 1 1"
expect_match report 'embedded code that never calls'
