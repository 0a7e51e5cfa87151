"""Checks that symbolizers give each instruction of the copies the frames of its origin. Where hone
inlined a call, the frames of that call follow."""
import argparse
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass

Frame = tuple[str, str]  # the function, and FILE:LINE

REFERENCE = "llvm-symbolizer-22"
BATCH = 20000
SHOWN = int(os.environ.get("SHOWN", "3"))


@dataclass
class Instruction:
    address: int
    mnemonic: str
    origin: int = 0
    inlined_at: int = 0


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True,
                          errors="replace").stdout


def copied_instructions(hone: str, tuned: str) -> list[Instruction]:
    listing = output_of("llvm-objdump-22", "-d", "--no-show-raw-insn", "-j", ".hone.text", tuned)
    found = [Instruction(int(address, 16), mnemonic)
             for address, mnemonic in re.findall(r"^ *([0-9a-f]+):\s+(\S+)", listing, re.M)]
    for start in range(0, len(found), BATCH):
        batch = found[start:start + BATCH]
        mapped = output_of(hone, "map", "--json", tuned, *(hex(each.address) for each in batch))
        for each, result in zip(batch, json.loads(mapped)["addresses"]):
            each.origin = int(result["original"] or "0", 16)
            each.inlined_at = int(result.get("inlined_at", "0"), 16)
    return [each for each in found if each.origin]


def symbolize(tool: str, path: str, addresses: set[int]) -> dict[int, list[Frame]]:
    """The symbol of a cold part has only one of the function's names, so it is left out."""
    text = "".join(f"{address:#x}\n" for address in sorted(addresses))
    style = ["--output-style=GNU", "--functions=short"] if tool == REFERENCE else ["-f"]
    frames: dict[int, list[Frame]] = {}
    lines = iter(output_of(tool, *style, "-a", "-i", "-e", path, text=text).splitlines())
    for line in lines:
        if line.startswith("0x"):
            current = frames[int(line, 16)] = []
        elif line:
            name = re.sub(r".*\.cold.*| inlined at .*", "", line)
            place = re.sub(r"(:\d+)(:\d+)?( \(discriminator.*)?$", r"\1", next(lines))
            current.append((name, ("./" if "/" in place else "") + os.path.normpath(place)))
    return frames


def has_line(frames: list[Frame]) -> bool:
    """Without DWARF, a tool names the object file that the symbols give."""
    return not re.fullmatch(r"[^/]*:0", frames[0][1])


def frames_of_origins(tool: str, original: str, instructions: list[Instruction]) -> list[list[Frame]]:
    known = symbolize(tool, original, {each.origin for each in instructions}
                      | {each.inlined_at for each in instructions if each.inlined_at})
    return [known[each.origin] + (known[each.inlined_at] if each.inlined_at else []) for each in instructions]


def agree(tool: str, actual: list[Frame], expected: list[Frame]) -> bool:
    """Other tools than the reference may give a function the longer name of its symbol. GNU addr2line
    does so by turns for the innermost one, and repeats folders that are relative."""
    if tool == REFERENCE:
        return len(actual) == len(expected) and all(old in (new, ("??", new[1])) for new, old in zip(actual, expected))
    return len(actual) == len(expected) and all(
        os.path.basename(place) == os.path.basename(old_place)
        and (name in old_name or re.sub("[?<].*", "", old_name) in name or (depth == 0 and tool == "addr2line"))
        for depth, ((name, place), (old_name, old_place)) in enumerate(zip(actual, expected)))


def compare(tool: str, original: str, tuned: str, instructions: list[Instruction],
            reference: list[list[Frame]]) -> bool:
    """GNU addr2line misreads some originals, so it is enough to agree with the reference."""
    old = reference if tool == REFERENCE else frames_of_origins(tool, original, instructions)
    new = symbolize(tool, tuned, {each.address for each in instructions})
    compared = inlined = wrong = 0
    for previous, each, expected, other in zip(instructions[:1] + instructions, instructions, old, reference):
        # A jump that hone added, to go on in another function, belongs to the instruction before it.
        leaves = each.mnemonic in ("jmp", "b") and other[-1] != new[each.address][-1] == new[previous.address][-1]
        # GNU addr2line 2.40 finds no unit for the last byte of some blocks of 256.
        is_misread = tool == "addr2line" and 0xff in (each.address % 256, each.origin % 256, each.inlined_at % 256)
        if leaves or is_misread or not has_line(other):
            continue
        compared += 1
        inlined += each.inlined_at != 0
        if not agree(tool, new[each.address], expected) and not agree(tool, new[each.address], other):
            wrong += 1
            if wrong <= SHOWN:
                print(f"{each.address:#x} {each.mnemonic}, from {each.origin:#x}:\n"
                      f"  {new[each.address]}, not\n  {expected}")
    print(f"{tool}: {wrong} of {compared} instructions differ; {inlined} are inlined")
    return compared > 0 and wrong == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hone", default="hone")
    parser.add_argument("original")
    parser.add_argument("tuned")
    parser.add_argument("tools", nargs="*", help="like addr2line, to try after llvm-symbolizer")
    arguments = parser.parse_args()
    instructions = copied_instructions(arguments.hone, arguments.tuned)
    reference = frames_of_origins(REFERENCE, arguments.original, instructions)
    sys.exit(not all([compare(tool, arguments.original, arguments.tuned, instructions, reference)
                      for tool in (REFERENCE, *arguments.tools)]))


if __name__ == "__main__":
    main()
