"""Compares hone's reading of instructions with llvm-objdump's.   compare_decoding.py OURS THEIRS"""
import re
import sys

KINDS = [
    (r"b|bc?\.(al|nv)", "jump"), (r"bc?\...|[ct]bn?z", "branch"), (r"bl", "call"),
    (r"br(a[ab]z?)?", "br"), (r"blr(a[ab]z?)?", "blr"), (r"ret(a[ab])?", "ret"), (r"svc", "svc"),
    (r"brk|hlt|udf", "trap"),
]
READS_FLAGS = re.compile(r"bc?\.(?!al|nv)..|f?cs(el|et|etm|inc|inv|neg)|cin[cv]|cneg|f?ccm[pn]e?|(adc|sbc|ngc)s?")
WRITES_FLAGS = re.compile(r"(add|sub|and|bic|neg|adc|sbc|ngc)s|cm[pn]|tst|f?ccm[pn]e?|fcmpe?|rmif|setf(8|16)")
EXCLUSIVE = re.compile(r"(ld|st)[al]?t?x[rp][bh]?")
# Whose first operand is no result, and whose result depends on its old value.
KEEPS_FIRST = re.compile(r"st.*|cm[pn]|tst|ccm.|[ct]bn?z|b.*r.*|ret.*|(ld|swp|rcw)(?!r|p|ur|tr|np|tp|tn|x|a[rpx]|lar|iap|ap|g|tx|atx).*|rmif|setf.*|cterm..|while.*")
MERGES = re.compile(r"movk|bf(i|c|m|xil)|cas.*|pac[id].*|aut.*|xpac.|(sq|uq)?(inc|dec).*|ldg")


def faults(ours, name, operands):
    kind, target, read, overwritten, changed, flags_read, flags_written = ours[0], *map(int, ours[1:])
    if kind == "staying":
        return
    if kind != next((k for pattern, k in KINDS if re.fullmatch(pattern, name)), "plain"):
        yield "kind"
    address = re.search(r"(?:^|, )0x([0-9a-f]+)(?: <|$)", operands)
    if target != (int(address[1], 16) if address and not operands.startswith("xzr, 0x") or
                  address and name.startswith("ld") or address and kind == "branch" else 0):
        yield "target"
    named = [1 << int(n) for n in re.findall(r"\b[xw](\d+)\b", operands)]
    first = named[0] if re.match(r"[xw]\d", operands) else 0
    result = 0 if KEEPS_FIRST.fullmatch(name) or name.startswith(("cpy", "set")) else first
    results = 2 if re.fullmatch(r"ld.*p(sw)?", name) and re.match(r"[xw]\w+, [xw]\d", operands) else 1
    sources = named[(result != 0) + (results - 1):]
    if any(not read & bit for bit in sources + [first] * bool(first and MERGES.fullmatch(name))):
        yield "registers read"
    if result & ~changed or (re.search(r"\[x\d+.*\](!|, )", operands) and
                             not changed >> int(re.search(r"\[x(\d+)", operands)[1]) & 1):
        yield "registers changed"
    if overwritten & ~(result | (named[result != 0] if results == 2 else 0)):
        yield "registers overwritten"
    if (READS_FLAGS.fullmatch(name) and not flags_read & 1) or (
            flags_written & 1 and not WRITES_FLAGS.fullmatch(name)):
        yield "flags"
    if bool(EXCLUSIVE.fullmatch(name)) != bool((flags_written if name[0] == "l" else flags_read) & 64):
        yield "exclusive"


compared = failures = 0
lines = (line.rstrip("\n").split("\t") for line in open(sys.argv[2]) if re.match(r" +[0-9a-f]+:", line))
for ours, theirs in zip(open(sys.argv[1]), lines, strict=True):
    name, operands = theirs[1], theirs[2].split("//")[0].strip() if len(theirs) > 2 else ""
    if name != "<unknown>":
        compared += 1
        for fault in faults(ours.split(), name, operands):
            failures += 1
            print(f"{fault}: {name} {operands}: {ours}", end="")
print(compared, "compared")
sys.exit(failures > 0 or compared < 1000)
