# Everyday tools, and tools for programmers.
# shellcheck shell=bash disable=SC2154,SC2016,SC2086

# The same work for GNU's programs, BusyBox and the Rust rewrite.
use_file_tools() {
  cp "$in"/{small,csv} .
  head -n 9000 "$in/words" >words
  each_line <<'END'
sort words | tee sorted | uniq -c | sort -k1,1nr -k2 | nl
tac small | tail -n 900 | fold -w 30 | fmt -w 50 | expand | unexpand -a | pr -2 -t | wc
cut -d, -f2,4 csv | tr a-m A-M | paste - - | cat -vET | sed -n 1,99p | od -c
uniq sorted | join - sorted | comm -3 - sorted
base64 small | base64 -d | base32 | basenc --base16 | cksum
for sum in sum md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum; do $sum small; done
seq 99990 100400 | factor; seq 1000 77 9999 | numfmt --to=iec; expr length "$(head -c 999 small)" \* 7
ptx -w 60 small | shuf --random-source=csv -n 50; tsort <<<'a b b c a d d c'
mkdir -p a/b/c && cp -r "$in/tree" a/b && mv a/b/tree a/t && ln -s t a/l && install -m 600 small a/i
touch -d 2001-02-03 a/t/*.py && chmod -R go-r a/t && chgrp -R nogroup a && ls -l a/t && dir a/t && vdir a/t
du -ab a/t | sort; stat -c '%n %s %A %y' a/t/*; realpath a/l/*; readlink -f a/l/*; basename -a a/t/*; dirname a/t/*
split -l 500 small part && csplit -s small /^class/ '{3}' && truncate -s 999 xx00 && dd if=xx01 conv=swab,ucase status=none
shred --random-source=csv -n 1 partaa && cat part* && rm -r a/t && rmdir a/b/c
date -u -f - '+%A %d %B %Y %V' <<<$'2001-02-03 + 40 days\n1999-12-31 last friday'; dircolors -p | dircolors -b -
env printf '%08.3f %q %x\n' 3.14159 'a b' 255; env echo -e "$(head -c 3000 small)"; pathchk -p small; timeout 9 nice nohup id
END
}

work coreutils package:coreutils
case_coreutils() { use_file_tools; }

# with_multicall PROGRAM NAME...
with_multicall() {
  mkdir /tmp/home/bin
  local name
  for name in "${@:2}"; do ln -s "$1" "/tmp/home/bin/$name"; done
  PATH=/tmp/home/bin:$PATH
  use_file_tools
}

work busybox /usr/bin/busybox
case_busybox() {
  with_multicall /usr/bin/busybox sort uniq head nl tac tail fold expand unexpand wc cut tr paste cat od base64 \
    md5sum sha1sum sha256sum sha512sum seq factor expr cp mv ln du dd
  busybox awk "$(awk_script)" small
  busybox bzip2 <small | busybox bunzip2 | busybox sed 's/[a-f]*/<&>/g'
  busybox sh -c "$(shell_script)" <words
}

work rust_coreutils package:rust-coreutils
case_rust_coreutils() {
  with_multicall /usr/bin/coreutils sort uniq head nl tac tail fold fmt expand unexpand wc cut tr paste cat od \
    join comm base64 base32 basenc cksum sum seq factor numfmt expr ptx cp mv ln ls du split csplit dd
}

work rust_tools /usr/bin/{b3sum,exa,cbindgen,rav1e,sq,rsvg-convert} "$lib/libgit2.so.1*"
case_rust_tools() {
  cat >lib.rs <<'END'
#[repr(C)] pub struct Point<T> { x: T, y: T }
#[repr(u8)] pub enum Shape { Dot(Point<f32>), Line { from: Point<i8>, to: Point<i8> } }
#[no_mangle] pub extern "C" fn area(shape: &Shape, scale: Option<extern "C" fn(f64) -> f64>) -> f64 { 0.0 }
END
  each_line <<'END'
b3sum --num-threads 1 "$in"/tree/*
exa --tree --color=always --sort=size "$in/tree"
cbindgen --lang c lib.rs && cbindgen --lang c++ lib.rs
{ echo 'YUV4MPEG2 W64 H64 F25:1 C420'; for n in 1 2 3; do echo FRAME; head -c $((n * 7000)) "$in/image.ppm" | tail -c 6144; done; } >in.y4m
rav1e --quiet --threads 1 --speed 9 in.y4m -o out.ivf && cat out.ivf
sq key generate --userid nobody --export key && sq key extract-cert key >cert && sq encrypt --recipient-cert cert "$in/small" | sq decrypt --recipient-key key 2>/dev/null
gvgen -g 4,4 | dot -Tsvg | rsvg-convert --zoom 1.5
END
}

work rustc /usr/bin/rustc "$lib/librustc_driver-*.so"
case_rustc() {
  rustc -O --emit asm -o - - <<'END'
use std::collections::BTreeMap;
fn main() {
    let mut counts = BTreeMap::new();
    for line in std::io::stdin().lines() { *counts.entry(line.unwrap()).or_insert(0u32) += 1; }
    println!("{counts:?}");
}
END
  try rustc - <<<'fn main() { let a = String::new(); drop(a); drop(a); }'
}

work archivers needs:/usr/bin/{tar,cpio,zip,unzip,7zz,lz4,lzip,file,patch,find,xargs} /usr/bin/{zipnote,funzip,cmp,diff3,sdiff}
case_archivers() {
  mkdir tree && cp "$in"/tree/[a-d]* tree && touch -d 2001-01-01 tree tree/*
  sed 's/self/this/' "$in/small" >changed
  each_line <<'END'
tar --sort=name -cf tree.tar tree && tar -tvf tree.tar && tar -xOf tree.tar
find tree -name '*.py' -size +2 -printf '%p\n' | sort | cpio -o --reproducible -H crc | cpio -tv
zip -qX9 tree.zip tree/* && unzip -p tree.zip && zipnote tree.zip && funzip tree.zip
7zz a -bso0 -bsp0 -mmt=1 tree.7z tree && 7zz x -so tree.7z
lz4 -9 <tree.tar | lz4 -d | lzip | lzip -d
printf '%s\n' "$in"/image.* "$in"/program.* tree.* tree/* | xargs file -b
diff -u "$in/small" changed | patch -o - "$in/small"; cmp -l "$in/small" changed; sdiff "$in/small" changed
diff3 -m changed "$in/small" <(sed s/def/fun/ "$in/small")
END
}

work system_tools /usr/bin/{col,colrm,column,hexdump,look,ul,rev,getopt,namei,hardlink,tic,infocmp,bzip2recover} \
  /usr/bin/{localedef,locale,gencat,getconf,zdump,dpkg-deb,dpkg-query,ssh-keygen} /usr/sbin/{zic,mkfs.minix,fsck.minix} \
  needs:/usr/{sbin/{blkid,wipefs,mkswap},bin/aspell} $lib/lib{tinfo.so.6,tic.so.6}
case_system_tools() {
  truncate -s 2M disk swap
  each_line <<'END'
head -n 900 "$in/csv" | column -t -s, | col -x | colrm 9 20 | rev | ul | hexdump -C
sort "$in/small" | tee sorted | cksum; look import sorted; getopt -o ab:c:: -l long,other: -- -ab1 --oth=2 x -c3; namei -l /usr/bin/cc
infocmp -x xterm-256color | tee entry && tic -x -o terminals entry && cat terminals/x/*
bzip2 -1 <"$in/csv" >csv.bz2 && bzip2recover csv.bz2 && cat rec*
mkfs.minix disk && fsck.minix -fv disk && mkswap -q -U clear swap; blkid -p disk swap; wipefs disk swap
printf 'Rule R 1980 max - Mar lastSun 2:00 1:00 S\nRule R 1980 max - Oct lastSun 2:00 0 -\nZone Z 1:00 R C%%sT\n' | zic -d . - && zdump -V -c 1970,2050 "$PWD/Z"
locale -k LC_TIME LC_MONETARY; getconf -a | grep -v PAGES; head -n 300 "$in/words" | nl -s ' ' -w1 | gencat -o - -
mkdir -p p/DEBIAN && cp "$in/small" p && printf 'Package: p\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n' >p/DEBIAN/control && dpkg-deb -b p && dpkg-deb -c p.deb
dpkg-query -L coreutils
ssh-keygen -q -N '' -t ecdsa -f key && ssh-keygen -Y sign -f key -n x sorted && ssh-keygen -Y check-novalidate -n x -s sorted.sig <sorted | cut -c1-20
head -n 300 "$in/words" | aspell -a -l en
END
}

work charsets /usr/bin/iconv "$lib/gconv/*.so"
case_charsets() {
  python3 -c 'print("".join(map(chr, [*range(32, 0x1200), *range(0x2000, 0x2700), *range(0x3000, 0x3100),
    *range(0x4e00, 0x5200), *range(0xac00, 0xad00)])))' >characters
  local charset
  cat "$lib"/gconv/gconv-modules{,.d/*} | awk '$1 == "module" && !seen[$4]++ { print $2 == "INTERNAL" ? $3 : $2 }' |
    while read -r charset; do echo "iconv -c -t '$charset' characters | iconv -c -f '$charset'"; done | each_line
}

work translation package:gettext needs:/usr/bin/{xgettext,uconv} /usr/bin/{genrb,derb,gendict,genbrk} $lib/libgettext{src,lib}-*.so
case_translation() {
  each_line <<'END'
xgettext -a --no-location -o all.po "$in"/tree/{argparse,ast,cmd}.py 2>/dev/null; sed -i "/POT-Creation/d; s/CHARSET/UTF-8/" all.po; { msgen all.po | sed /PO-Revision/d | msguniq | tee en.po; } 2>/dev/null
{ msgfilter -i en.po --keep-header tr a-z A-Z | msgattrib --no-location | msgcat --sort-output - | tee upper.po; } 2>/dev/null
{ msgmerge -q upper.po all.po | msggrep -K -e the | msgconv -t UTF-8; } 2>/dev/null; msgcomm en.po upper.po; msgcmp upper.po all.po
msgfmt -o - en.po 2>/dev/null | msgunfmt 2>/dev/null; recode-sr-latin <"$in/small"
uconv -x 'Any-Greek; Any-Upper; NFD' -t UTF-16 "$in/small"
{ echo 'root {'; sort -u "$in/words" | head -n 900 | sed 's/.*/& { "&" }/'; echo '}'; } >root.txt && genrb -q root.txt && cat root.res
sort -u "$in/words" >sorted && gendict -q --uchars sorted words.dict && cat words.dict
echo '!!forward; [a-z]+ [0-9]* {1}; [\p{Greek}]+ {2};' >rules && genbrk -q -r rules -o rules.brk && cat rules.brk
END
}

work shells /usr/bin/{zsh,ksh93,fish} "$lib/zsh/*/zsh/*.so"
case_shells() {
  head -n 5000 "$in/words" >words
  zsh -c "$(shell_script)" <words
  ksh93 -c "$(shell_script)" <words
  zsh -c 'zmodload zsh/{mathfunc,datetime,stat,mapfile,pcre,regex,system,files,zutil,parameter}
    for word in ${(f)mapfile[words]}; do
      [[ $word -pcre-match "^(.)e" || $word -regex-match "^.a" ]] || continue
      strftime %F $((int(sqrt($#word) * 1e8))); zformat -f line %9w w:$word; print $line ${#builtins}
      zstat +size words; zf_mkdir -p made/$word; syswrite $word
    done'
  fish -N -c 'head -n 900 words | while read word; string upper $word | string replace -ra "[AE]" _; math (string length $word) ^ 1.5; end'
}

work binutils package:binutils-x86-64-linux-gnu package:libbinutils package:elfutils package:mold \
  needs:/usr/bin/eu-{nm,objdump} /usr/bin/{nasm,ndisasm}
case_binutils() {
  cp "$in"/program.{o,out} .
  each_line <<'END'
nm -n program.out | tee symbols | c++filt; size -A program.out; strings program.o
awk 'NR % 9 == 0 { print $1 }' symbols | addr2line -fiCe program.out
readelf -aW --debug-dump=line,frames program.out
ar rcD a.a program.o && ranlib -D a.a && objcopy --compress-debug-sections program.o b.o && strip -o c program.out && cat a.a b.o c
eu-nm -B program.out; eu-size -A program.out; eu-strings program.o; eu-readelf -a --debug-dump=line program.out
awk 'NR % 9 == 0 { print "0x" $1 }' symbols | eu-addr2line -fe program.out
eu-strip -f debug -o stripped program.out && eu-unstrip -o whole stripped debug && eu-elfcmp whole program.out; eu-elflint --gnu whole
eu-elfcompress -o small.o program.o && eu-ar rcD e.a small.o && cat e.a && eu-ranlib e.a; eu-objdump -d program.o
g++ -fuse-ld=mold -Wl,--no-fork program.o -o molded && cat molded
head -c 30000 c | ndisasm -b 64 - | cut -c29- | grep -E '^(mov|add|sub|xor|lea) [a-z0-9]+,[a-z0-9]+$' | sed '1i bits 64' >code.s; nasm -f elf64 code.s; cat code.o
END
}

work generators needs:/usr/bin/{flex,gperf,re2c,ragel,protoc,astyle,uncrustify,cppcheck,minisat,cadical}
case_generators() {
  sort -u "$in/words" | sed -n '1~40p' >keywords
  cp "$workloads/inputs/compiler_test.cpp" source.cpp
  mawk 'BEGIN { srand(1); print "p cnf 150 639"
    for (i = 0; i < 639; i++) { for (k = 0; k < 3; k++) printf "%d ", (rand() < .5 ? -1 : 1) * int(rand() * 150 + 1); print 0 } }' >problem
  each_line <<'END'
{ echo %%; sed 's/.*/&[0-9]* return 1;/' keywords; } >scanner.l && flex -o scanner.c scanner.l && cat scanner.c
gperf keywords
{ echo '/*!re2c'; sed 's/.*/"&" [0-9]* { return 1; }/' keywords; echo '*/'; } | re2c --no-generation-date -
{ echo '%%{ machine m; main := ("x"'; sed 's/.*/| "&" digit*/' keywords; echo ')+; write data; write exec; }%%'; } >m.rl && ragel -G2 m.rl && cat m.c
{ echo 'syntax = "proto3"; message M {'; head -n 60 keywords | awk '{ print "repeated string f" NR " = " NR ";" }'; echo '}'; } >m.proto && protoc --cpp_out=. --python_out=. m.proto && cat m.pb.* m_pb2.py
astyle --style=gnu --pad-oper <source.cpp
uncrustify -q -c /dev/null -l CPP <source.cpp
cppcheck -q --enable=all "$workloads"/../../src/base/[a-f]*.c
minisat -verb=0 problem answer; cat answer; cadical -q problem
END
}

llvm=/usr/lib/llvm-14/bin
work llvm_tools "$llvm/llvm-"{ar,as,bcanalyzer,cat,cxxdump,cxxfilt,diff,dis,dwarfdump,extract,gsymutil,link,mc,mca} \
  "$llvm/llvm-"{modextract,nm,objcopy,objdump,readobj,sim,size,split,stress,strings,symbolizer,tblgen,undname,ifs} \
  "$llvm/"{llc,opt,obj2yaml,yaml2obj,verify-uselistorder}
case_llvm_tools() {
  PATH=$llvm:$PATH
  cp "$in"/program.{o,out} .
  each_line <<'END'
llvm-stress -size 300 -seed 1 | llvm-as -o a.bc && opt -O2 a.bc -o b.bc && llvm-dis <b.bc; llvm-diff a.bc a.bc
llvm-stress -size 200 -seed 2 | llvm-link - a.bc -o c.bc && llvm-bcanalyzer -dump c.bc && llvm-sim c.bc && verify-uselistorder b.bc
llvm-cat -b a.bc b.bc -o d.bc && llvm-modextract -n 1 d.bc -o - | llvm-extract -S -rfunc . ; llvm-split -j 2 c.bc -o part && cat part?
llc a.bc -o a.s && llvm-mc -filetype=obj a.s -o a.o && llvm-objdump -dr a.o && llvm-mca -mcpu=skylake -iterations=3 a.s
obj2yaml a.o | yaml2obj | llvm-readobj --all -
llvm-nm -n program.out | tee symbols | llvm-cxxfilt; llvm-size -A program.o; llvm-strings program.o; llvm-cxxdump program.o
awk 'NR % 9 == 0 { print "0x" $1 }' symbols | llvm-symbolizer -e program.out
llvm-dwarfdump --statistics program.out; llvm-gsymutil --num-threads=1 --convert program.out -o gsym >/dev/null && cat gsym
llvm-ar rcD a.a program.o && llvm-objcopy --strip-debug a.a && cat a.a
llvm-ifs --output-format=IFS --output=- /usr/lib/x86_64-linux-gnu/libz.so.1
llvm-undname '?f@?$vector@HV?$allocator@H@std@@@std@@QEAAXAEBH@Z'
llvm-tblgen <<<'class C<int n> { int square = !mul(n, n); } foreach i = 1...99 in def D#i : C<i>;'
END
}

# These change the system or talk to devices when given real work.
administration=(/usr/sbin/{agetty,blkdiscard,blockdev,chcpu,fsck,fstrim,losetup,swapon,zramctl,ldconfig}
  /usr/bin/{dmesg,findmnt,ionice,ipcs,lsblk,lscpu,lsns,mount,nsenter,taskset,unshare,ps,free,vmstat,curl,gpg,apt-get})
version versions "${administration[@]}"
case_versions() { printf '%s --version\n' "${administration[@]}" | each_line; }
