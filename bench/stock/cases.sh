# The cases of stock.sh. Each runs in an empty folder with INPUT set to train or test, and prints
# what must not change. The two inputs differ in their data and in what is asked of the program.
# shellcheck shell=bash disable=SC2016,SC2034
declare -A FILES
CASES=()
lib=/usr/lib/x86_64-linux-gnu
in=$DATA/${INPUT:-train}
workloads=$(dirname "${BASH_SOURCE[0]}")/../workloads

# add NAME LANGUAGE FILE...: the function case_NAME exercises these files.
add() {
  CASES+=("$1")
  FILES[$1]=${*:2}
}
# pick TRAIN TEST
pick() { [[ $INPUT == train ]] && printf '%s\n' "$1" || printf '%s\n' "$2"; }
# repeat COUNT COMMAND...
repeat() { for ((round = 0; round < $1; round++)); do "${@:2}"; done; }
# shellcheck disable=SC2094
round_trip() { "$@" <"$in/text" | tee packed && "$1" -d <packed; }

# Interpreters

add perl C /usr/bin/perl
case_perl() { "$workloads/run.sh" perl /usr/bin/perl "$INPUT"; }

add python3 C /usr/bin/python3.11
case_python3() { "$workloads/run.sh" python3.11 /usr/bin/python3.11 "$INPUT"; }

shell_script() {
  pick 'n=0; while read -r w; do case $w in *e*) n=$((n + ${#w})) ;; *) s=${w%?} ;; esac
          [ "$w" = the ] && echo "$n $s"; done; for i in 1 2 3; do f() { echo "$1"; }; f $i; done' \
    'tail() { rest=${1#?}; }; t=1; while read -r w; do tail "$w"; t=$(((t * 3 + ${#rest}) % 9973))
       if [ $t -lt 40 ]; then echo "$t $rest"; fi; case $w in [A-Z]*) t=$((t + 1)) ;; esac; done'
}
add bash C /usr/bin/bash
case_bash() { head -n 30000 "$in/words" | bash -c "$(shell_script)"; }

add dash C /usr/bin/dash
case_dash() { head -n 100000 "$in/words" | dash -c "$(shell_script)"; }

awk_script() {
  pick '{ for (i = 1; i <= NF; i++) n[tolower($i)]++; if (/^ *[a-z]+/) s += length($0); gsub(/_+/, "-") }
        END { for (w in n) if (n[w] > 50) printf "%s %d %d\n", w, n[w], s }' \
    '/[a-z]+\(/ { gsub(/[0-9]+/, "N"); for (i = NF; i > 0; i--) total[substr($i, 1, 3)] += length($i) }
     END { for (k in total) printf "%-5s %d\n", k, total[k] }'
}
add gawk C /usr/bin/gawk
case_gawk() { gawk "$(awk_script)" "$in/text" "$in/edited"; }

add mawk C /usr/bin/mawk
case_mawk() { repeat 3 mawk "$(awk_script)" "$in/text" "$in/edited"; }

add lua C /usr/bin/lua5.4
case_lua() {
  lua5.4 -e "$(pick 'local n, keys = {}, {}
      for l in io.lines() do for w in l:gmatch("%a+") do n[w] = (n[w] or 0) + 1 end end
      for w in pairs(n) do keys[#keys + 1] = w:lower() .. n[w] end
      table.sort(keys, function(a, b) return a > b end) print(table.concat(keys, " "))' \
    'local rows = {} for l in io.lines() do local size = 0
        for w in l:gmatch("%w+") do size = size + #w end rows[#rows + 1] = size .. l:lower() end
      table.sort(rows, function(a, b) return a < b end) print(table.concat(rows, "\n"))')" <"$in/text"
}

add ruby C $lib/libruby-3.1.so.3.1
case_ruby() {
  ruby3.1 -e "$(pick 'n = Hash.new(0); ARGF.each_line { |l| l.scan(/\w+/) { |w| n[w.downcase] += 1 } }
      puts n.sort_by { |w, c| [-c, w] }.map { |w, c| "#{w} #{c}" }' \
    'g = ARGF.each_line.map { |l| l.scan(/[a-z]+/) }.group_by { |ws| ws.size }
      g.sort_by { |k, _| k }.each { |k, v| puts "#{k}: #{v.flatten.map(&:upcase).tally.size}" }')" "$in/text"
}

add php C /usr/bin/php8.2
case_php() {
  php8.2 -n -r "$(pick '$r = json_decode(file_get_contents($argv[1]), true); $t = [];
      usort($r, fn($a, $b) => strcmp($a["name"], $b["name"]));
      foreach ($r as $x) $t[$x["group"]] = ($t[$x["group"]] ?? 0) + $x["price"]; echo json_encode($t);' \
    '$r = json_decode(file_get_contents($argv[1]), true); $t = [];
      usort($r, fn($a, $b) => strcmp($b["group"], $a["group"]));
      foreach ($r as $x) $t[$x["name"]] = [$x["price"] + 1, count($x["tags"])]; echo json_encode($t);')" "$in/json"
}

add tcl C $lib/libtcl8.6.so
case_tcl() {
  pick 'proc count {f} { while {[gets $f w] >= 0} { incr n([string tolower $w]) }
          foreach w [lsort [array names n]] { puts "$w $n($w)" } }; count stdin' \
    'proc sizes {f} { while {[gets $f w] >= 0} { incr n([string range $w 0 3]) [string length $w] }
          foreach k [lsort -decreasing [array names n]] { puts "$n($k) $k" } }; sizes stdin' >script
  tclsh8.6 script <"$in/words"
}

# Debian's node is a stub for libnode; other builds are one file.
add node C++ /usr/bin/node "$(compgen -G "$lib/libnode.so.*" || true)"
case_node() {
  node -e "const r = JSON.parse(fs.readFileSync(0, 'utf8')); $(pick \
    'const m = new Map(); for (const x of r) m.set(x.group, (m.get(x.group) ?? 0) + x.price);
     console.log(JSON.stringify([...m].sort()), r.map(x => x.name.replace(/e+/g, "-")).join())' \
    'r.sort((a, b) => a.price - b.price || a.id - b.id);
     console.log(JSON.stringify(r.filter(x => /^[a-m]/.test(x.name)).map(x => [x.id, x.tags.join()])))')" <"$in/json"
}

add bc C /usr/bin/bc
case_bc() { pick 'scale=900; 4*a(1); e(2); sqrt(3)' 'scale=700; l(7); s(1); 3^5000/7' | bc -l; }

# Text and data

add sed C /usr/bin/sed
case_sed() { repeat 2 sed -E "$(pick 's/[a-z]+/<&>/2; /^$/d; y/ab/ba/' 's/([0-9]+)/(\1)/g; /import/d')" "$in/text"; }

add grep C /usr/bin/grep
case_grep() { repeat 10 grep -rnE "$(pick '[a-z]+_[a-z]+\(|typename' '(def|class) +[A-Za-z_]+|[0-9]{3}')" "$in/tree"; }

add sort C /usr/bin/sort
case_sort() { sort "$in/words" && sort -t, "$(pick -k3,3 -k2,2r)" -k4n "$in/csv"; }

add diff C /usr/bin/diff
case_diff() { repeat 4 diff "$(pick -u -c)" --label a --label b "$in/text" "$in/edited" || (($? == 1)); }

add m4 C /usr/bin/m4
case_m4() {
  pick 'define(`f'\'', `ifelse($1, 0, , `eval($1 * $1 % 7) f(decr($1))'\'')'\'')f(100000)' \
    'define(`g'\'', `ifelse($1, 90000, , `len($1)eval($1 / 3 + 1) g(incr($1))'\'')'\'')g(0)' | m4
}

add jq C /usr/bin/jq $lib/libjq.so.1
case_jq() {
  jq "$(pick 'group_by(.group) | map({group: .[0].group, total: map(.price) | add})' \
    'map(select(.price > 200) | {id, name, tags: .tags | length}) | sort_by(.name)')" "$in/json"
}

add sqlite3 C /usr/bin/sqlite3 $lib/libsqlite3.so.0
case_sqlite3() { sqlite3 -csv <"$workloads/inputs/sqlite_$INPUT.sql"; }

add libxml2 C $lib/libxml2.so.2
case_libxml2() {
  xmllint --format "$in/xml" && xmllint --xpath "$(pick '//item[@price>500]/tag' '//item[tag][@price<90]')" "$in/xml"
}

add libexpat C $lib/libexpat.so.1
case_libexpat() {
  repeat 3 /usr/bin/python3 -c 'import sys, xml.etree.ElementTree as E; print(len(E.parse(sys.argv[1]).getroot()))' "$in/xml"
}

add libpcre2 C $lib/libpcre2-8.so.0
case_libpcre2() { grep -oP "(*NO_JIT)$(pick '\b(\w+)_(\w+)\s*\(' '\b(\w+)\.(\w+?)\s*=')" "$in/text"; }

add git C /usr/bin/git
case_git() {
  export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=bench,EMAIL=bench@localhost,DATE='@1 +0000'}
  git init -q && cp "$in"/tree/* "$in/text" . && git add . && git commit -qm one
  cp "$in/edited" text && git commit -qam two && git repack -qad
  repeat 3 git log -p --stat "$(pick --no-color --reverse)" && git blame text && git fsck
}

# Compression, hashing and numbers

add gzip C /usr/bin/gzip
case_gzip() { round_trip gzip -n "$(pick -6 -9)"; }

add bzip2 C $lib/libbz2.so.1
case_bzip2() { round_trip bzip2 "$(pick -9 -5)"; }

add xz C /usr/bin/xz $lib/liblzma.so.5
case_xz() { round_trip xz "$(pick -4 -5)"; }

add zstd C /usr/bin/zstd
case_zstd() { round_trip zstd -9 "$(pick --check --no-check)"; }

add brotli C /usr/bin/brotli
case_brotli() { round_trip brotli -q "$(pick 7 8)"; }

add libz C $lib/libz.so.1
case_libz() {
  /usr/bin/python3 -c 'import sys, zlib; data = zlib.compress(sys.stdin.buffer.read(), int(sys.argv[1]))
print(zlib.crc32(data), zlib.crc32(zlib.decompress(data)))' "$(pick 6 8)" <"$in/text"
}

add libcrypto C $lib/libcrypto.so.3
case_libcrypto() {
  local digest
  for digest in sha256 sha512 sha3-256 md5; do openssl dgst -r -$digest "$in"/{text,edited,json,xml}; done
  openssl enc -aes-256-cbc -pbkdf2 -iter "$(pick 50000 70000)" -nosalt -k "$INPUT" -a -in "$in/text"
  openssl genrsa -out key "$(pick 2048 3072)" && openssl dgst -sign key -out signature "$in/csv"
  openssl dgst -prverify key -signature signature "$in/csv"
}

add libgmp C $lib/libgmp.so.10
case_libgmp() { gawk -M "BEGIN { print $(pick '3 ^ 3000000 % 7 ^ 500000' '11 ^ 2000000 % 5 ^ 900000') }"; }

add libm C $lib/libm.so.6
case_libm() {
  mawk -v step="$(pick 0.001 0.0173)" 'BEGIN { for (i = 1; i < 1500000; i++) {
    x = i * step; s += sin(x) * cos(x) + log(x) + exp(-x / 99) + atan2(x, 3) + x ^ 0.3 } print s }'
}

add libc C $lib/libc.so.6
case_libc() { case_sort && case_sed && case_gawk && case_jq && iconv -t UTF-16 "$in/text"; }

# Tools for programmers

compile() { "$@" -std=c++20 -w -frandom-seed=1 -x c++ - <"$workloads/inputs/compiler_$INPUT.cpp"; }
# Leaves program.s, .o and .out among the inputs, for the cases that need something large.
build_program() {
  [[ ! -e $in/program.out ]] || return 0
  compile g++ -g -S -o "$in/program.s"
  g++ -c "$in/program.s" -o "$in/program.o"
  g++ "$in/program.o" -o "$in/program.out"
}

add cc1plus C++ /usr/lib/gcc/x86_64-linux-gnu/12/cc1plus
case_cc1plus() { compile g++ -O2 -S -o -; }

compile_c() {
  local source sources=$workloads/../../src
  for source in "$sources/$(pick base layout)"/*.c; do
    "$1" -O2 -D_GNU_SOURCE -I"$sources" -S -o - "$source"
  done
}
add cc1 C++ /usr/lib/gcc/x86_64-linux-gnu/12/cc1
case_cc1() { compile_c gcc; }

add clang C++ $lib/libLLVM-14.so.1 /usr/lib/llvm-14/lib/libclang-cpp.so.14
case_clang() { compile_c clang-14; }

add as C /usr/bin/x86_64-linux-gnu-as
case_as() { build_program && as "$in/program.s" -o big.o && cat big.o; }

link_with() {
  build_program
  repeat 3 g++ -fuse-ld="$1" -B/usr/lib/llvm-14/bin -static "$in/program.o" -o big && cat big
}
add ld C /usr/bin/x86_64-linux-gnu-ld.bfd $lib/libbfd-*-system.so
case_ld() { link_with bfd; }

add gold C++ /usr/bin/x86_64-linux-gnu-ld.gold
case_gold() { link_with gold; }

add lld C++ /usr/lib/llvm-14/bin/lld
case_lld() { link_with lld; }

add objdump C /usr/bin/x86_64-linux-gnu-objdump $lib/libopcodes-*-system.so
case_objdump() { objdump -d "$(pick /usr/bin/gawk /usr/bin/bash)"; }

add gdb C++ /usr/bin/gdb
case_gdb() {
  build_program
  gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set print thread-events off' \
    -iex 'set print frame-arguments none' \
    -ex 'break main' -ex run -ex next -ex step \
    -ex backtrace -ex "info functions $(pick vector deque)" \
    -ex 'disassemble main' -ex 'print 1 / nothing' -ex "ptype $(pick std::string std::mt19937)" \
    "$in/program.out"
}

add libstdc++ C++ $lib/libstdc++.so.6
case_libstdc++() {
  g++ -O1 -o streams -x c++ - <<'END'
#include <iostream>
#include <map>
#include <sstream>
int main(int, char **argv) {
  std::map<std::string, double> totals;
  for (std::string line, field; std::getline(std::cin, line);)
    for (std::istringstream fields(line); std::getline(fields, field, *argv[1]);)
      try { totals[field.substr(0, 4)] += field.size() < 5 ? std::stod(field) : 1; }
      catch (const std::invalid_argument &error) { totals[error.what()]++; }
  for (auto &[key, total] : totals) std::cout << key << ' ' << total << '\n';
}
END
  ./streams "$(pick , ' ')" <"$in/csv"
}

add make C /usr/bin/make
case_make() {
  printf '%s\n' "W := \$(sort \$(file <$in/words))" 'all: $(addsuffix .o,$(W))' \
    "%.o: ; @: \$(info $(pick '$(subst e,E,$@)' '$(patsubst %.o,%.c,$@) $(words $*)'))" >Makefile
  make -rn
}

add ninja C++ /usr/bin/ninja
case_ninja() {
  { printf 'rule cc\n  command = cc $flags $in -o $out\n'
    mawk -v fan="$(pick 2 5)" 'NR <= 60000 { print "build o" NR ": " (NR > fan ? "cc o" int(NR / fan) : "phony")
      print "  flags = -D" $0 }' "$in/words"; } >build.ninja
  ninja -t commands && ninja -n | sort
}

add cmake C++ /usr/bin/cmake
case_cmake() {
  printf '%s\n' "file(STRINGS $in/words words LIMIT_COUNT 30000)" 'foreach(word IN LISTS words)' \
    "$(pick 'string(TOUPPER ${word} x)' 'string(SUBSTRING ${word} 1 3 x)')" \
    "if(x MATCHES $(pick '^[A-F]' 'e$'))" 'math(EXPR n "${n} + 1")' 'message(STATUS "${x} ${n}")' \
    'endif()' 'endforeach()' >script.cmake
  cmake -Dn=0 -P script.cmake
}

add bison C /usr/bin/bison
case_bison() {
  mawk -v n="$(pick 300 400)" -v shape="$(pick 'e%d OP%d e%d' 'e%d OP%d \047!\047 e%d')" 'BEGIN {
    for (i = 0; i < n; i++) print "%token OP" i; print "%%"
    for (i = 0; i < n; i++) printf "e%d: " shape " | e%d;\n", i, i, i, i + 1, i + 1
    print "e" n ": \"x\" | \"(\" e0 \")\";" }' >grammar.y
  bison grammar.y && cat grammar.tab.c
}

# Rust

add ripgrep Rust /usr/bin/rg
case_ripgrep() { repeat 8 rg -n --sort path "$(pick '\w+_\w+\(|typename' '(def|class) +\w+|\d{3}')" "$in/tree"; }

add fd Rust /usr/bin/fdfind
case_fd() { repeat 5 fdfind -j2 "$(pick '^[a-m].*\.h$' 'test.*[a-z]\.py')" "$(pick /usr/include /usr/lib/python3.11)" | sort; }

add bat Rust /usr/bin/batcat
case_bat() { head -n 6000 "$in/text" | batcat --color=always --style=numbers -l "$(pick cpp py)"; }

add hexyl Rust /usr/bin/hexyl
case_hexyl() { hexyl --border "$(pick unicode ascii)" "$in/text"; }

add sd Rust /usr/bin/sd
case_sd() { sd "$(pick '(\w+)_(\w+)' '(\w+)\.(\w+)\(')" '$2 $1' <"$in/text"; }
