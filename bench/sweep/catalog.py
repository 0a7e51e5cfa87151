"""The cases that cases.sh declares, and the ELF files that each of them names."""
import glob
import mmap
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
# These have cases of their own.
RUNTIMES = re.compile(r"(ld-linux|libc\.so|libm\.so|libstdc\+\+\.so|libgcc_s\.so)")


@dataclass(frozen=True)
class Case:
    name: str
    kind: str  # work, suite or version
    preparation: str  # a checksum of its function, or "none"
    definition: str  # a checksum of its function
    words: tuple[str, ...]

    def named(self, prefix: str) -> list[str]:
        return [word.removeprefix(prefix) for word in self.words if word.startswith(prefix)]


def read_cases() -> list[Case]:
    listing = subprocess.check_output(["bash", HERE / "cases.sh"], text=True)
    rows = (line.split() for line in listing.splitlines())
    return [Case(row[0], row[1], row[2], row[3], tuple(row[4:])) for row in rows]


def is_linked_elf(path: Path) -> bool:
    """Whether it is a 64-bit executable or shared library."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(18)
    return header[:5] == b"\x7fELF\x02" and header[16:] in (b"\x02\x00", b"\x03\x00")


def language_of(path: Path) -> str:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data.find(b"RUST_BACKTRACE") >= 0:
            return "Rust"
        if data.find(b"\0__gxx_personality_v0") >= 0 or data.find(b"\0_ZNSt") >= 0:
            return "C++"
    return "C"


def libraries_of(path: Path) -> list[Path]:
    listing = subprocess.run(["ldd", path], text=True, capture_output=True).stdout
    return [Path(found) for found in re.findall(r"=> (/\S+)", listing) if not RUNTIMES.match(Path(found).name)]


def files_of(case: Case, prepared: Path) -> dict[str, Path]:
    """Maps each file's path in the sandbox to its path here."""
    def expand(pattern: str) -> list[Path]:
        found = glob.glob(re.sub("^/sweep", glob.escape(str(prepared)), pattern), recursive=True)
        if not found:
            raise FileNotFoundError(f"the case {case.name} names {pattern}, which is missing")
        return [Path(path) for path in found]

    paths = [path for word in case.words if word.startswith("/") for path in expand(word)]
    for package in case.named("package:"):
        listing = subprocess.check_output(["dpkg-query", "--listfiles", package], text=True)
        paths += [Path(line) for line in listing.splitlines() if not Path(line).is_symlink()]
    for pattern in case.named("needs:"):
        for path in expand(pattern):
            paths += [path, *libraries_of(path)]
    real = sorted({path.resolve() for path in paths if is_linked_elf(path)})
    return {re.sub(f"^{re.escape(str(prepared))}", "/sweep", str(path)): path for path in real}
