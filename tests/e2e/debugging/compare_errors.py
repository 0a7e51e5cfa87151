"""Checks that llvm-dwarfdump --verify finds no kind of error in the tuned file's DWARF that the
original's lacks. A copy repeats the errors of its original, so their number may grow.
compare_errors.py ORIGINAL TUNED"""
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# An abbreviation's code as ULEB128, its tag, and its attributes up to the two zeros.
NUMBER = rb"[\x80-\xff]*[\x00-\x7f]"
ABBREVIATION = re.compile(rb"\x00|%s(%s).(?:(?!\x00\x00)%s(?:\x21%s|%s))*\x00\x00" % ((NUMBER,) * 5), re.S)
OTHER_TAGS = {b"\x48": b"\x45", b"\x89\x82\x01": b"\x88\x82\x01"}
OF_HIDING = "Incompatible DW_AT_abstract_origin tag reference"


def hide_call_sites(table: bytes) -> bytes:
    """The verifier loops forever on a call site in a lexical block, which GCC writes."""
    result = bytearray(table)
    for match in ABBREVIATION.finditer(table):
        if match[1] in OTHER_TAGS:
            result[match.start(1):match.end(1)] = OTHER_TAGS[match[1]]
    return bytes(result)


def errors_of(path: str) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder:
        copy, table, strings, summary = (Path(folder, name) for name in ("copy", "table", "strings", "summary"))
        subprocess.run(["llvm-objcopy-22", "--decompress-debug-sections", path, copy], check=True)
        subprocess.run(["llvm-objcopy-22", f"--dump-section=.debug_abbrev={table}",
                        f"--dump-section=.debug_str={strings}", copy, "/dev/null"], check=True)
        is_from_gcc = b"clang " not in strings.read_bytes()
        if is_from_gcc:
            table.write_bytes(hide_call_sites(table.read_bytes()))
            subprocess.run(["llvm-objcopy-22", f"--update-section=.debug_abbrev={table}", copy], check=True)
        subprocess.run(["llvm-dwarfdump-22", "--verify", "--error-display=quiet", f"--verify-json={summary}", copy],
                       capture_output=True, timeout=10 + copy.stat().st_size / 200_000)
        kinds = json.loads(summary.read_text())["error-categories"]
    return {kind: details["count"] for kind, details in kinds.items() if not is_from_gcc or kind != OF_HIDING}


def main() -> None:
    old, new = map(errors_of, sys.argv[1:])
    print(f"llvm-dwarfdump: {sum(old.values())} errors before, {sum(new.values())} after")
    for kind, count in new.items():
        print(f"  {kind}: {old.get(kind, 0)} before, {count} after")
    sys.exit(bool(new.keys() - old.keys()))


if __name__ == "__main__":
    main()
