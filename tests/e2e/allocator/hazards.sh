#!/usr/bin/env bash
# Each hazard is named, and rules out the allocators that it concerns.
. "$(dirname "$0")/common.sh"
build() { $CC -O1 -fno-builtin -w "$PROGRAMS/scored.c" -o app -L. "-Wl,-rpath,$PWD" "$@"; }
library() { $CC -shared -fPIC -w -xc - -o "lib$1.so" <<<"$2"; }

# expect_hazard mimalloc|all REGEX
expect_hazard() {
  choose app '10 11 12 13' --json
  jq -r '.allocator | .hazards[] as $h | "\(.chosen) \($h.rules_out) \($h.reason)"' result >found
  if [[ $1 == all ]]; then
    expect_match found "^glibc all .*$2"
    expect_no_match <(readelf -d app.fast) libanl
  else
    expect_match found "^glibc-huge mimalloc .*$2"
    expect_equal "$(./app.fast)" glibc-huge
  fi
}

build -static
expect_hazard all 'linked statically'
build
chmod u+s app
expect_hazard all 'set-id bit'
build -Wl,-z,nodefaultlib "-Wl,-rpath,/lib/$TARGET-linux-gnu"
expect_hazard all "no library from the system's folders"
echo 'const char *__lsan_default_options(void) { return "detect_leaks=0"; }' >quiet.c
build -fsanitize=leak quiet.c
expect_hazard all 'has a sanitizer'

own='void *__libc_malloc(); void *malloc(unsigned long n) { return __libc_malloc(n); }'
echo "$own" >own.c
build own.c
expect_hazard all 'it has an allocator of its own'
library own "$own"
build -lown
expect_hazard all 'libown.so has an allocator of its own'
library filter 'int seccomp_load() { return 0; }'
build '-DHAZARD=seccomp_load()' -lfilter
expect_hazard all 'seccomp filter'

build '-DHAZARD=mallinfo2()'
expect_hazard mimalloc 'it uses mallinfo2'
library trim 'void trim() { malloc_trim(0); }'
build '-DHAZARD=dlclose(dlopen("libtrim.so", RTLD_NOW))'
expect_hazard mimalloc 'libtrim.so uses malloc_trim'
build '-DHAZARD=dlsym(dlopen("libtrim.so", RTLD_NOW), "trim"); setbuf(stdout, 0); on_exit((void *)_exit, 0)'
expect_hazard mimalloc 'libtrim.so uses malloc_trim'
library new 'void *malloc(); void *_Znwm(unsigned long n) { return malloc(n); }'
build '-DHAZARD=_Znwm(1)' -lnew
expect_hazard mimalloc 'libnew.so has an operator new of its own'
library deep 'int deep;'
build '-DHAZARD=dlopen("libdeep.so", RTLD_NOW | RTLD_DEEPBIND)'
expect_hazard mimalloc 'loads libdeep.so with RTLD_DEEPBIND'

build
LD_LIBRARY_PATH=/lib/$TARGET-linux-gnu expect_hazard all 'LD_LIBRARY_PATH'

library only 'int only(int n) { return n + 1; }'
build '-DHAZARD=only(1)' -lonly
hone tune libonly.so -o only.fast --allocator --runs 0 -- env LD_PRELOAD={} ./app >result 2>notes
expect_match result '^Hazard     no other allocator for .*libonly.so: it is a library'
