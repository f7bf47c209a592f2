"""Programs that pip cannot install, from conda-forge or Debian."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from feedmill.deployment import locked
from feedmill.local import emulation
from feedmill.local.home import LocalSettings
from feedmill.model.errors import FeedmillError, NotFound

# The name of the folder of an x86-64 build that runs under QEMU.
EMULATED = "emulated"
# The installer's exit code when conda-forge has no such build.
NO_BUILD = 3


@dataclass(frozen=True)
class Installed:
    prefix: Path
    # What must precede a program's path. Empty for a native build.
    launcher: Sequence[str] = ()

    def command(self, program: str, *arguments: str) -> list[str]:
        return [*self.launcher, str(self.prefix / "bin" / program), *arguments]


def _cache() -> Path:
    return LocalSettings().cache.expanduser().resolve()


def debian(packages: str, program: str) -> str:
    """The path of a program, whose Debian packages are installed first if it is missing."""
    # Servers live in sbin, and so do programs without which dpkg refuses to run.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
    # Looked for under the lock: a program is on disk before its package is ready.
    with locked(_cache() / "apt.lock"):
        if found := shutil.which(program, path=path):
            return found
        install = f"install -y --no-install-recommends {packages}"
        if not shutil.which("apt-get", path=path):
            raise FeedmillError(f"{program} is missing. Install what Debian calls {packages}")
        if os.geteuid() != 0:
            raise FeedmillError(
                f"{program} is missing. Install it with: sudo apt-get update && sudo apt-get {install}"
            )
        print(f"Installing Debian's {packages}", file=sys.stderr)
        # One unreachable source fails the update, though the package may come from another.
        done = subprocess.run(
            ["sh", "-c", f"apt-get -qq update; apt-get -qq -o DPkg::Lock::Timeout=300 {install}"],
            env=os.environ | {"PATH": path, "DEBIAN_FRONTEND": "noninteractive"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if found := shutil.which(program, path=path):
            return found
        raise FeedmillError(f"apt-get could not install {program} from {packages}:\n{done.stderr[-2000:]}")


def conda(spec: str) -> Installed:
    """A conda-forge package, such as `mongodb=7.0`: native if there is such a build, else emulated."""
    folder = _cache() / re.sub(r"[^\w.]+", "-", spec)
    native, emulated = folder / platform.machine(), folder / EMULATED
    with locked(folder / "lock"):
        if sys.platform != "linux":
            return Installed(_install(spec, native))
        if not LocalSettings().emulate and (_is_whole(native) or not _is_whole(emulated)):
            with suppress(NotFound):
                return Installed(_install(spec, native))
        _install(spec, emulated)
    return Installed(emulated, emulation.launcher(debian(emulation.DEBIAN_PACKAGE, emulation.QEMU), emulated))


def _is_whole(prefix: Path) -> bool:
    return (prefix / ".installed").exists()


def _install(spec: str, prefix: Path) -> Path:
    if not _is_whole(prefix):
        installer = [sys.executable, "-P", "-m", "feedmill.local.conda_forge"]
        done = subprocess.run(
            [*installer, spec, str(prefix), str(_cache() / "packages")], stdout=subprocess.PIPE, text=True
        )
        if done.returncode:
            kind = NotFound if done.returncode == NO_BUILD else FeedmillError
            raise kind(f"Could not install {spec} from conda-forge: {done.stdout.strip()}")
        (prefix / ".installed").touch()
    return prefix
