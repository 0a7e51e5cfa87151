# Packages' own test suites, run on Debian's binaries. Each is cut to some seconds. Tests are left
# out if they depend on timing or addresses, or limit the size of files, which a profile exceeds.
# shellcheck shell=bash disable=SC2154,SC2016,SC2086
sources=/sweep/sources

# gnu_tests PACKAGE FOLDER SCRIPT...: tests that use gnulib's init.sh.
gnu_tests() {
  cd "$sources/$1/$2" || return
  export LC_ALL=C srcdir=$PWD top_srcdir=$sources/$1 abs_top_srcdir=$sources/$1 abs_srcdir=$PWD \
    abs_top_builddir=$sources/$1 AWK=mawk PERL=perl EGREP='grep -E' SHELL=/bin/bash LOCALE_FR_UTF8=C.UTF-8
  local script
  for script in "${@:3}"; do
    if [[ $script == *.pl ]]; then
      outcome "$script" perl -w -Itests -Itestsuite -MCuSkip -MCoreutils -M"CuTmpdir qw($script)" "$script"
    else
      outcome "$script" bash "$script" 9>&2
    fi
  done
}

suite coreutils_suite source:coreutils package:coreutils
prepare_coreutils_suite() {
  { echo '#!/bin/sh'
    python3 -c 'for name, bits, signed in [("INT", 32, 1), ("UINT", 32, 0), ("LONG", 64, 1), ("ULONG", 64, 0), ("SIZE", 64, 0),
      ("SSIZE", 64, 1), ("OFF_T", 64, 1), ("INTMAX", 64, 1), ("UINTMAX", 64, 0), ("TIME_T", 64, 1), ("UID_T", 32, 0)]:
      top = 2 ** (bits - signed)
      for limit, value in ("MAX", top - 1), ("OFLOW", top), ("MIN", -top * signed), ("UFLOW", -top * signed - 1):
        print(f"echo {name}_{limit}={value}")'; } | install /dev/stdin getlimits
}
case_coreutils_suite() {
  PATH=$PATH:/sweep/coreutils_suite
  built_programs=$(dpkg-query -L coreutils | sed -n 's|.*bin/||p' | xargs)
  export built_programs="$built_programs ginstall"
  cd $sources/coreutils || return
  gnu_tests coreutils . tests/misc/{basename,dircolors,dirname,expand,fmt,fold,md5sum,nl,od,paste}.?[lh] \
    tests/misc/{pathchk1,printf,ptx,realpath,cksum,csplit,shred-exact,sort-version,stat-printf,sum,tsort}.?[lh] \
    tests/{chmod/octal,cp/{backup-1,link},dd/misc,du/basic,ln/misc,ls/recursive,mv/backup-dir,rm/r-1,split/lines}.sh
}

suite grep_suite source:grep /usr/bin/grep $lib/libpcre2-8.so.0
case_grep_suite() {
  export PCRE_WORKS=1
  gnu_tests grep tests backref bre case-fold-{backref,char-class,char-range} context-0 count-newline \
    empty epipe file include-exclude khadafy max-count-vs-context null-byte options pcre{,-o,-w,-z,-count} \
    r-dot status symlink word-multi-file
}

suite sed_suite source:sed /usr/bin/sed
case_sed_suite() {
  gnu_tests sed . testsuite/{misc,debug}.pl \
    testsuite/{8bit,binary,cmd-l,cmd-R,compile-errors,compile-tests,dc,eval,execute-tests,mac-mf}.sh \
    testsuite/{madding,nulldata,posix-mode-{addr,bad-ref,ERE,s,N},range-overlap,regex-errors,subst-options,uniq,xemacs}.sh
}

suite gawk_suite source:gawk package:gawk
case_gawk_suite() {
  cd $sources/gawk/test || return
  local name input
  export LC_ALL=C AWKPATH=.
  # These are the tests whose rules the package generates from one pattern.
  for name in $(make -f <(sed -n '/^\(BASIC\|GAWK_EXT\|SHLIB\)_TESTS/,/[^\\]$/p' Makefile.am) \
    --eval 'all: ; @echo $(BASIC_TESTS) $(GAWK_EXT_TESTS) $(SHLIB_TESTS)'); do
    grep -A2 "^$name:" Maketests | grep -qE -- '-f \$@.awk  (<|>)' || continue
    [[ $name != @(clos1way*|time|timeout|fork*|getline2|strftfld) ]] || continue
    input=/dev/null
    [[ ! -e $name.in ]] || input=$name.in
    timeout 60 gawk -f "$name.awk" <"$input" >"_$name" 2>&1 || echo "EXIT CODE: $?" >>"_$name"
    outcome "$name" cmp "$name.ok" "_$name"
  done
}

suite bash_suite source:bash /usr/bin/bash
prepare_bash_suite() {
  local helper
  for helper in recho zecho printenv; do
    gcc -w -include stdlib.h -include string.h -I$sources/bash{,/include} -DHAVE_STRING_H -DHAVE_STDLIB_H \
      "$sources/bash/support/$helper.c" -o $helper
  done
}
case_bash_suite() {
  cd $sources/bash/tests || return
  export PATH=/sweep/bash_suite:.:$PATH THIS_SH=/usr/bin/bash BASH_TSTOUT=/tmp/home/test TMPDIR=/tmp
  local name
  for name in appendop arith arith-for array2 assoc attr braces case casemod comsub-eof comsub-posix cprint \
    dbg-support exp-tests extglob2 extglob3 getopts globstar herestr ifs invert iquote mapfile more-exp \
    nameref nquote{1,2,3,5} parser posix2 posixexp posixpat precedence quote quotearray rhs-exp set-e strip tilde2 type; do
    outcome $name sh run-$name
  done
}

suite make_suite source:make-dfsg /usr/bin/make
case_make_suite() {
  cd $sources/make-dfsg/tests || return
  echo '%CONFIG_FLAGS = (CC => "gcc", AR => "ar"); 1;' >config-flags.pm
  local name
  for name in scripts/functions/* scripts/features/{conditionals,se_explicit}; do
    [[ $name != */@(guile|shell|wildcard) ]] || continue
    outcome "$name" perl -I. run_make_tests.pl -make /usr/bin/make "${name#scripts/}"
  done
}

suite git_suite source:git /usr/bin/git /usr/lib/git-core/git
prepare_git_suite() {
  cp -r $sources/git/. .
  make -s CFLAGS=-O0 NO_{CURL,EXPAT,GETTEXT,OPENSSL,TCLTK,PERL}=1 t/helper/test-tool GIT-BUILD-OPTIONS
  make -s -C templates
  find . -name '*.[oa]' -delete
}
case_git_suite() {
  cd /sweep/git_suite/t || return
  local script
  for script in t{3101,3402,4015,6001,6402,8002}-*.sh; do
    GIT_TEST_INSTALLED=/usr/bin tap_outcomes "$script" sh "$script" --no-chain-lint
  done
}

suite perl_suite source:perl /usr/bin/perl "$lib/perl/5.36.0/auto/**/*.so" "$lib/perl-base/auto/**/*.so"
prepare_perl_suite() {
  cp -r $sources/perl/{t,lib,cpan,dist,ext} .
  cp -rLf /usr/share/perl/5.36/. "$lib/perl/5.36/." lib
  # The modules must be the system's own files, which the sweep replaces.
  rm -r lib/auto && ln -s "$lib/perl/5.36/auto" lib/auto
  ln -s /usr/bin/perl t/perl
}
case_perl_suite() {
  export PERL_HASH_SEED=1 PERL_PERTURB_KEYS=0
  cd /sweep/perl_suite/t || return
  local script
  for script in {base,cmd,comp}/*.t op/{array,die,eval,goto,local,pack,range}.t \
    op/{sort,split,sprintf2,state,substr,tiearray,tr,vec}.t re/{pat,reg_eval}.t; do
    outcome "$script" bash -c 'set -o pipefail; perl "$0" | tee /dev/stderr | { ! grep -a "^not ok" | grep -qv TODO; }' "$script" 2>/dev/null
  done
  cd ..
  for script in cpan/{Digest-MD5,MIME-Base64}/t/*.t cpan/Scalar-List-Utils/t/{reduce,pair,uniq}.t cpan/Time-Piece/t/02core.t \
    cpan/Digest-SHA/t/{hmacsha,nistbyte,sha512}.t cpan/Compress-Raw-{Zlib/t/02zlib,Bzip2/t/01bzip2}.t \
    cpan/Encode/t/{CJKT,Aliases}.t dist/{Unicode-Normalize/t/norm,Storable/t/{freeze,recurse},Data-Dumper/t/dumper}.t \
    dist/threads{/t/basic,-shared/t/hv_refs}.t ext/{B/t/b,POSIX/t/math,Opcode/t/Opcode,SDBM_File/t/prep}.t; do
    (cd "${script%/t/*}" && outcome "$script" perl "t/${script#*/t/}" 2>/dev/null)
  done
}

suite python_suite /usr/bin/python3.11 "/usr/lib/python3.11/lib-dynload/*.so" $lib/lib{ffi.so.8,sqlite3.so.0}
case_python_suite() {
  export PYTHONHASHSEED=0
  sed '/^#/d' "$cases/python-modules.txt" | xargs python3 "$cases/python_outcomes.py"
}

postgres=/usr/lib/postgresql/15
suite postgres_suite source:postgresql-15 package:postgresql-15 package:postgresql-client-15 $lib/libpq.so.5
case_postgres_suite() {
  export PATH=$postgres/bin:$PATH PGHOST=/tmp/home
  initdb --no-sync --no-locale -E UTF8 -D data >&2
  pg_ctl -D data -l log -o "-k $PGHOST -c listen_addresses= -c fsync=off -c jit=off -c autovacuum=off" start >&2
  # regress FOLDER TEST...
  regress() {
    { env -C "$sources/postgresql-15/$1" $postgres/lib/pgxs/src/test/regress/pg_regress --bindir=$postgres/bin \
      "${@:2}" || true; } | mawk '$1 == "test" { print ($4 == "ok" ? "passed" : "failed"), $2 }'
  }
  # test_setup fails for want of regress.so, after it has made the tables that the others read.
  regress src/test/regress test_setup boolean char name varchar text int2 int4 int8 float4 float8 bit uuid enum money \
    strings date time interval point box inet case select_distinct window json jsonb jsonpath tstypes
  local module
  for module in citext cube fuzzystrmatch hstore isn ltree seg tablefunc dict_int pgstattuple; do
    regress "contrib/$module" --dbname=contrib_regression "$module"
  done
  regress contrib/pgcrypto --dbname=contrib_regression init md5 sha2 rijndael crypt-md5 pgp-armor pgp-decrypt
  outcome pgbench sh -c 'createdb bench && pgbench -iq bench && pgbench -c 2 -t 200 bench && vacuumdb -z bench'
  outcome dump sh -c 'pg_dump -Fc bench >dump && createdb copy && pg_restore -d copy dump && reindexdb copy &&
    test "$(pg_dump bench | grep -v restrict | sort | cksum)" = "$(pg_dump copy | grep -v restrict | sort | cksum)"'
  pg_ctl -D data stop >&2
  outcome checksums pg_checksums --enable --no-sync data
}

suite tcl_suite source:tcl8.6 $lib/libtcl8.6.so
case_tcl_suite() {
  local name
  for name in binary coroutine dict error format lsearch namespace parseOld proc reg scan set string switch utf; do
    tclsh8.6 "$sources/tcl8.6/tests/$name.test" -verbose 'pass error' </dev/null |
      LC_ALL=C mawk '/^\+\+\+\+ .* PASSED$/ { print "passed", $2 } /^==== [^ ]* FAILED$/ { print "failed", $2 }'
  done
}

suite jq_suite source:jq needs:/usr/bin/jq
case_jq_suite() {
  cd $sources/jq/tests || return
  local name
  for name in onig base64 optional; do outcome $name jq --run-tests $name.test; done
}

suite pcre2_suite source:pcre2 needs:/usr/bin/pcre2test
case_pcre2_suite() {
  cd $sources/pcre2 || return
  ln -s /usr/bin/pcre2test .
  local number
  for number in 1 2 4 5 6 7 9 10 17 18 19 20 24 25 26; do outcome $number sh RunTest -8 $number; done
}

suite zstd_suite source:libzstd /usr/bin/zstd
prepare_zstd_suite() {
  gcc -O1 -I$sources/libzstd/{programs,lib,lib/common} $sources/libzstd/{tests/datagencli,programs/datagen}.c -o datagen
}
case_zstd_suite() {
  cd $sources/libzstd/tests/cli-tests || return
  { python3 run.py --zstd /usr/bin/zstd --zstdgrep /usr/bin/zstdgrep --zstdless /usr/bin/zstdless \
    --datagen /sweep/zstd_suite/datagen basic/*.sh compression/{basic,format,gzip-compat,multi*,row*,stream-size}.sh \
    {decompression,dictionaries,file-stat}/*.sh || true; } | sed -n 's/^PASS:/passed/p; s/^FAIL:/failed/p' | sort -u
}

suite redis_suite source:redis needs:/usr/bin/redis-{check-rdb,cli}
case_redis_suite() {
  cd $sources/redis || return
  # Debian's server is this file under another name.
  ln -s /usr/bin/redis-check-rdb src/redis-server
  ln -s /usr/bin/redis-cli src
  # shellcheck disable=SC2046
  { tclsh8.6 tests/test_helper.tcl --clients 1 --durable --tags '-slow -needs:repl' \
    $(printf -- "--single unit/%s " type/{incr,hash} keyspace bitfield) || true; } |
    sed -n 's/^\[ok\]: \(.*\) ([0-9]* ms)$/passed \1/p; s/^\[err\]:/failed/p'
}

suite openssl_suite source:openssl $lib/libcrypto.so.3 "$lib/ossl-modules/legacy.so"
prepare_openssl_suite() {
  cp -r $sources/openssl/. .
  perl Configure linux-x86_64 >&2
  make -s build_generated
  gcc -w -O0 -I. -I{include,apps/include} test/evp_test.c apps/lib/opt.c \
    test/testutil/{basic_output,output,driver,tests,cb,stanza,format_output,main,testutil_init}.c \
    test/testutil/{options,provider,apps_shims,random,load}.c -lssl -lcrypto -o evp_test
  find . -mindepth 1 -maxdepth 1 ! -name evp_test -exec rm -r {} +
}
case_openssl_suite() {
  cd $sources/openssl/test || return
  local file
  for file in recipes/30-test_evp_data/evp{ciph_*,encod,kdf_*,mac_*,md_*,pkey_{dsa,ecdsa,ecx,ffdhe,rsa_common},rand}.txt; do
    [[ $file != *@(scrypt|pbkdf2|ccm_cavs|idea|mdc2)* ]] || continue
    outcome "${file##*/}" /sweep/openssl_suite/evp_test -config default-and-legacy.cnf "$file" 2>/dev/null
  done
}

glib_tests=(accumulator array-test atomic autoptr base64 basic-signals basics-gobject binding bindinggroup
  bookmarkfile boxed buffered-{in,out}put-stream bytes cache checksum closure completion convert converter-stream cxx
  cxx-{03,11,14,17,20} data-{in,out}put-stream dataset defaultiface deftype dynamictests dynamictype enums error
  fileattributematcher filter-streams flags g-file g-icon gdbus-{addresses,error,message} glistmodel gobject-private
  guuid hmac hook hostutils ifaceproperties inet-address io-channel-basic io-stream keyfile list mappedfile markup
  markup-{collect,escape,parse,subparser} memory-{in,out}put-stream node object option-context overflow override param
  pattern properties queue rand rcbox readwrite refcount reference refstring regex relation resolver-parsing
  scannerapi search-utils shell signalgroup signals slist sort srvtarget strfuncs string strvbuilder test-printf tree
  type type-flags types unicode unicode-{encoding,normalize} uri utf8-{misc,pointer,validate} value)
suite glib_suite "${glib_tests[@]/#//usr/libexec/installed-tests/glib/}" $lib/lib{glib,gobject,gio,gmodule}-2.0.so.0
case_glib_suite() {
  local name
  for name in "${glib_tests[@]}"; do
    tap_outcomes "$name" "/usr/libexec/installed-tests/glib/$name" --seed=R02S00000001000000020000000300000004
  done
}
