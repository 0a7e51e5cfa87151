#!/usr/bin/env bash
# The decoder agrees with llvm-objdump on random words. WORDS sets how many.
# targets: aarch64
. "$(dirname "$0")/common.sh"

# Many get the fields that rare instructions fix at all zeros or all ones.
python3 - "${WORDS:-60000}" >words <<'END'
import random, struct, sys
random.seed(1)
for _ in range(int(sys.argv[1])):
    word = random.getrandbits(32)
    for field in 31, 31 << 10, 31 << 16:
        word = random.choice([word, word, word & ~field, word | field])
    sys.stdout.buffer.write(struct.pack("<I", word))
END
echo '.incbin "words"' | $CC -c -x assembler - -o words.o
"$TOOL-strip" words.o
llvm-objdump-22 -dz --no-show-raw-insn words.o >theirs
"$HONE_BUILD/tests/decode_aarch64" words >ours
python3 "$OWN/compare_decoding.py" ours theirs
