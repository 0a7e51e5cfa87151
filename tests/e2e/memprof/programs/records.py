"""Puts the YAML of `llvm-profdata show --memory` in an order that does not depend on the writer."""
import re
import sys

lines = [line for line in sys.stdin if not line.startswith(("#", "---", "..."))]
for record in sorted(re.split(r"(?m)^  - GUID:", "".join(lines))):
    guid, *lists = re.split(r"(?m)^    (?=AllocSites:|CallSites:)", record)
    print("GUID:", guid.strip())
    for entries in lists:
        title, *items = re.split(r"(?m)^      - ", entries)
        print(title, *sorted(items), sep="", end="")
