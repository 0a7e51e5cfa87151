"""The sweep's folder: what cases need before they run, and running one in the sandbox."""
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from catalog import HERE, Case

TIME_LIMIT = 600  # seconds, for one run of a case or of hone
NAMESPACES = ["unshare", "--mount", "--net", "--pid", "--ipc", "--uts", "--fork", "--kill-child"]


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if the time ran out
    output: bytes


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prepared = folder / "prepared"
        self.empty = folder / "empty"
        for name in ("mounts", "empty", "prepared/sources", "results", "stamps", "cases"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def run(self, function: str, layer: Path, profiles: Path, log: Path) -> Outcome:
        command = [*NAMESPACES, "bash", HERE / "sandbox.sh", self.folder, layer, profiles, function]
        with log.open("wb") as errors:
            try:
                done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                                      stdout=subprocess.PIPE, stderr=errors, timeout=TIME_LIMIT)
            except subprocess.TimeoutExpired as expired:
                return Outcome(None, expired.stdout or b"")
        return Outcome(done.returncode, done.stdout)

    def prepare(self, case: Case) -> None:
        """Does whatever has not been done for the case yet."""
        self.run_preparation("data", "1")
        for package in case.named("source:"):
            self.unpack_source(package)
        missing = [name for name in case.named("conda:")
                   if not any(self.prepared.glob(f"conda/conda-meta/{name}-[0-9]*.json"))]
        if missing:
            prefix = self.prepared / "conda"
            subprocess.run(["micromamba", "install" if prefix.exists() else "create", "--quiet", "--yes",
                            "--prefix", prefix, "--relocate-prefix", "/sweep/conda", "--always-copy",
                            "--override-channels", "--channel", "conda-forge", *missing],
                           check=True, stdout=subprocess.DEVNULL)
        if case.preparation != "none":
            self.run_preparation(case.name, case.preparation)

    def run_preparation(self, name: str, checksum: str) -> None:
        stamp, log = self.folder / "stamps" / name, self.folder / "stamps" / f"{name}.log"
        if stamp.exists() and stamp.read_text() == checksum:
            return
        shutil.rmtree(self.prepared / name, ignore_errors=True)
        (self.prepared / name).mkdir()
        shutil.chown(self.prepared / name, "nobody")
        if self.run(f"prepare_{name}", self.empty, self.empty, log).status != 0:
            raise ChildProcessError(f"prepare_{name} failed; see {log}")
        stamp.write_text(checksum)

    def unpack_source(self, package: str) -> None:
        """Keeps a package index of its own, so that the system needs no deb-src line."""
        target, state = self.prepared / "sources" / package, self.folder / "apt"
        if target.exists():
            return
        apt = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "-o", f"Dir::Cache={state}",
               "-o", f"Dir::Etc::SourceList={state}/sources.list", "-o", "Dir::Etc::SourceParts=/dev/null",
               "-o", f"Dir::State::Lists={state}/lists"]
        if not any(state.glob("lists/*_Sources*")):
            (state / "lists/partial").mkdir(parents=True, exist_ok=True)
            sites = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)",
                                             "Origin: Debian", "Component: main"], text=True)
            release = min(sites.splitlines(), key=len)  # not its updates
            (state / "sources.list").write_text(f"deb-src {release} main\n")
            subprocess.run([*apt, "update"], check=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as download:
            subprocess.run([*apt, "source", "--only-source", package], cwd=download, check=True,
                           stdout=subprocess.DEVNULL)
            tree = next(path for path in Path(download).iterdir() if path.is_dir())
            subprocess.run(["chown", "-R", "nobody:nogroup", tree], check=True)
            tree.rename(target)
