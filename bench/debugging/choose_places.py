"""Prints places for breakpoints, chosen at random among the hot copies of a tuned file: names of
functions, and lines outside headers.   choose_places.py TUNED DEBUG_FILE COUNT"""
import os
import random
import re
import subprocess
import sys


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout


def main() -> None:
    tuned, debug_file, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
    chance = random.Random(1)
    symbols = output_of("llvm-objdump-22", "-t", debug_file)
    copies = re.findall(r"^(\w+) l +F \.hone\.text\s+(\w+) ([^.\s]+)$", symbols, re.M)
    # lldb calls a resolver that has a breakpoint, too early for it to work.
    resolvers = {start for start, _, name in copies if "ifunc" in name or name.endswith("_resolver")}
    sizes = {int(start, 16): int(size, 16) for start, size, _ in copies if int(size, 16) and start not in resolvers}
    starts = chance.sample(sorted(sizes), min(len(sizes), 4 * count))
    addresses = [hex(start + chance.randrange(sizes[start])) for start in starts]
    found = output_of("llvm-addr2line-22", "-e", tuned, *addresses).splitlines()
    lines = [os.path.basename(match[0]) for line in found if (match := re.match(r".*\.c(c|pp)?:[1-9]\d*", line))]
    names = output_of("llvm-addr2line-22", "-fC", "-e", tuned, *map(hex, starts)).splitlines()[::2]
    plain = [match[1] for name in names if (match := re.fullmatch(r"([\w:]+)(\(.*)?", name))]
    print(*list(dict.fromkeys(plain))[:count // 3], *list(dict.fromkeys(lines))[:count - count // 3], sep="\n")


if __name__ == "__main__":
    main()
