"""Writes the cases' inputs into FOLDER/train and FOLDER/test, which share no content."""
import json
import random
import re
import shutil
import sys
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

SOURCES = {
    "train": sorted(Path("/usr/include/c++/12/bits").glob("*.h")),
    "test": sorted(Path("/usr/lib/python3.11").glob("*.py")),
}


def write_inputs(folder: Path, sources: list[Path], chance: random.Random) -> None:
    (folder / "tree").mkdir(parents=True)
    for source in sources:
        shutil.copy(source, folder / "tree")
    text = "".join(source.read_text(errors="ignore") for source in sources)
    words = re.findall(r"[A-Za-z]{3,12}", text)
    records: list[dict[str, Any]] = [
        {"id": i, "name": " ".join(chance.choices(words, k=3)), "group": chance.choice(words),
         "price": round(chance.uniform(0, 999), 2), "tags": chance.choices(words, k=i % 4)}
        for i in range(30000)]
    edited = (line.upper() if chance.random() < 0.1 else line for line in text.splitlines(True))
    files = {
        "text": text,
        "edited": "".join(edited),
        "words": "\n".join(words) + "\n",
        "json": json.dumps(records),
        "csv": "".join("{id},{name},{group},{price}\n".format(**record) for record in records),
        "xml": "<all>\n" + "".join(
            f"<item group={quoteattr(r['group'])} price='{r['price']}'>{escape(r['name'])}"
            + "".join(f"<tag>{tag}</tag>" for tag in r["tags"]) + "</item>\n" for r in records)
        + "</all>\n",
    }
    for name, content in files.items():
        (folder / name).write_text(content)


for input_name, input_sources in SOURCES.items():
    write_inputs(Path(sys.argv[1], input_name), input_sources, random.Random(input_name))
