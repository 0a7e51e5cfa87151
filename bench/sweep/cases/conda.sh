# Programs from conda-forge, which has its own compilers, flags and sysroot, and edits files with patchelf.
# shellcheck shell=bash disable=SC2154,SC2016
conda=/sweep/conda/bin

work conda_tools conda:{sed,grep,gawk,jq,zstd,xz,lua,make,ninja,ripgrep,fd-find,bat,python} \
  "needs:$conda/"{sed,grep,gawk,jq,zstd,xz,lua,make,ninja,rg,fd,bat}
case_conda_tools() {
  PATH=$conda:$PATH
  sed -E 's/([0-9]+)/(\1)/g' "$in/small" | grep -P '\w+\.\w+?\s*=' | gawk "$(awk_script)"
  gawk -M 'BEGIN { print 11 ^ 20000 % 5 ^ 9000 }'
  jq -c '.[:3000] | map(select(.name | test("^[a-m]"))) | group_by(.tags | length)' "$in/json"
  zstd -9 <"$in/csv" | zstd -d | xz -3 -T1 | xz -d | cksum
  lua -e 'local n = 0 for line in io.lines() do for word in line:gmatch("%w+") do n = n + #word end end print(n)' <"$in/csv"
  printf '%s\n' "all: \$(sort \$(wordlist 1,9000,\$(file <$in/words)))" '%: ; @: $(subst e,E,$@)' | make -rnf -
  seq 3000 | mawk 'BEGIN { print "rule cc\n command = cc $in" } { print "build " $1 ": cc " $1 * 2 }' >build.ninja
  ninja -t commands
  rg -n --sort path '(def|class) +\w+|\d{3}' "$in/tree"
  fd -j1 '[a-m].*py' "$in/tree" | sort
  bat --color=always -l py "$in/small"
}

work conda_python conda:python "needs:$conda/python3" "needs:/sweep/conda/lib/python3.??/lib-dynload/*.so"
case_conda_python() {
  $conda/python3 - "$in" <<'END'
import array, bz2, csv, ctypes, datetime, decimal, hashlib, heapq, json, lzma, math, pickle, random, sqlite3, struct
import sys, unicodedata, zlib, xml.etree.ElementTree as tree
folder = sys.argv[1]
records = json.load(open(f"{folder}/json"))[:5000]
data = pickle.dumps(records)
for packer in bz2, lzma, zlib:
    print(hashlib.sha3_256(packer.decompress(packer.compress(data))).hexdigest(), hashlib.blake2b(data).hexdigest())
print(sum(decimal.Decimal(row[3]).sqrt() for row in csv.reader(open(f"{folder}/csv"))))
print(heapq.nlargest(9, (item.get("price") for item in tree.parse(f"{folder}/xml").getroot())))
database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE t(name, price)")
database.executemany("INSERT INTO t VALUES(:name, :price)", records)
print(database.execute("SELECT name, price FROM t ORDER BY 2, 1 LIMIT 9").fetchall())
numbers = array.array("i", random.Random(1).sample(range(9999), 999))
compare = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.POINTER(ctypes.c_int)] * 2)(lambda a, b: a[0] - b[0])
ctypes.CDLL(None).qsort(ctypes.c_void_p(numbers.buffer_info()[0]), len(numbers), 4, compare)
for n in numbers:
    print(unicodedata.name(chr(n), ""), datetime.date.fromordinal(n + 1), struct.pack("<d", math.lgamma(n + 1)))
for codec in "gb18030", "big5", "euc_kr", "shift_jis", "iso2022_jp":
    print("".join(map(chr, range(0x4e00, 0x4f00))).encode(codec, "replace"))
END
}
