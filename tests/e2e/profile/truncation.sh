#!/usr/bin/env bash
# A process outlives the truncation of its profile, and any other SIGBUS does what it always did.
# plain-only
. "$(dirname "$0")/common.sh"
compile life -fprofile-generate
compile plugin -fprofile-generate -Done=plugin_one
link life life.o
link first.so -shared plugin.o
cp first.so second.so

# interrupted PATTERN COMMAND WORD...: runs the command while life pauses.
interrupted() {
  rm -rf raw
  coproc env "LLVM_PROFILE_FILE=raw/$1" ./life "${@:3}" 2>warnings
  local id=$COPROC_PID
  read -r <&"${COPROC[0]}"
  bash -c "$2"
  echo >&"${COPROC[1]}"
  wait "$id"
}
expect_survival() {
  interrupted "$@"
  expect_match warnings 'truncated the profile while it was in use'
}

expect_survival plain ': >raw/plain' 10 pause 10 '(' 4 ')' reset
expect_equal "$(stat -c %s raw/plain) $(wc -l <warnings)" '0 1'
expect_survival %m 'truncate -s 5000 raw/*' 10 pause
expect_survival plain 'head -c 300000 /dev/urandom >raw/plain' 10 pause 10
expect_survival plain ': >raw/plain' dlopen ./first.so plugin 2 pause plugin 2 dlclose 10

# LLVM's runtime takes the same name, and its profile stays whole.
echo 'int main(void) { return 0; }' | clang -fprofile-generate -xc - -o tool
expect_survival plain 'LLVM_PROFILE_FILE=raw/plain ./tool' 10 pause 10
read_profile raw/plain

# The library that installed the handler is unloaded, and another's takes over.
clang -x c - -o host <<'END'
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    void *first = dlopen("./first.so", RTLD_NOW), *second = dlopen("./second.so", RTLD_NOW);
    dlclose(first);
    if (argv[1][0] == 's')
        raise(SIGBUS);
    if (argv[1][0] == 'f')
        return *(volatile char *)mmap(NULL, 8192, PROT_READ, MAP_SHARED, 0, 0);
    truncate("shared", 0);
    ((void (*)(int))dlsym(second, "plugin"))(2);
    dlclose(second);
    return signal(SIGBUS, SIG_DFL) != SIG_DFL;
}
END
export LLVM_PROFILE_FILE=shared
expect_failure 0 truncated ./host truncate
: >empty
for how in signal fault; do
  status=0
  { ./host $how <empty; } 2>/dev/null || status=$?
  expect_equal "$how $status" "$how 135"
done

# A process counts once, however many of its modules have a slot.
compile plugin -fprofile-generate -Done=other_one -Dplugin=other
link other.so -shared plugin.o
for pattern in %m %p plain; do
  rm -rf killed
  live "killed/$pattern" dlopen ./first.so dlopen ./other.so '(' kill ')' '(' kill ')' kill
  expect_equal "$(hone merge --json killed -o sum 2>/dev/null | jq .unfinished)" 3
done
expect_equal "$(hone show --json killed/plain | jq .unfinished)" 3
