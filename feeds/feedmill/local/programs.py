"""Programs that pip cannot install, from conda-forge or Debian."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rattler import (
    GenericVirtualPackage,
    PackageName,
    RepoDataRecord,
    Subdir,
    Version,
    VirtualPackage,
    install,
    solve,
)
from rattler.exceptions import SolverError
from rattler.package.build_string import BuildString

from feedmill.local import emulation
from feedmill.local.home import LocalSettings, locked
from feedmill.model.errors import FeedmillError


@dataclass(frozen=True)
class Installed:
    prefix: Path
    # What must precede a program's path. Empty for a native build.
    launcher: Sequence[str] = ()

    def command(self, program: str, *arguments: str) -> list[str]:
        return [*self.launcher, str(self.prefix / "bin" / program), *arguments]


def _cache() -> Path:
    return LocalSettings().cache.expanduser().resolve()


def debian(package: str, program: str) -> str:
    """The path of a program, whose Debian packages are installed first if it is missing."""
    search = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    # Looked for under the lock: a program is on disk before its package is ready.
    with locked(_cache() / "apt.lock"):
        if found := shutil.which(program, path=search):
            return found
        arguments = ["install", "-y", "--no-install-recommends", *package.split()]
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            command = f"sudo apt-get update && sudo apt-get {' '.join(arguments)}"
            raise FeedmillError(f"{program} is missing. Install it with: {command}")
        print(f"Installing Debian's {package}", file=sys.stderr)
        # One unreachable source fails the update, though the package may come from another.
        subprocess.run(["apt-get", "update"], capture_output=True)
        done = subprocess.run(
            ["apt-get", "-o", "DPkg::Lock::Timeout=300", *arguments],
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            capture_output=True,
            text=True,
        )
        if found := shutil.which(program, path=search):
            return found
        raise FeedmillError(f"apt-get could not install {package}:\n{done.stderr[-2000:]}")


def conda(spec: str) -> Installed:
    """A conda-forge package, such as `mongodb=7.0`: native if there is such a build, else emulated."""
    folder = _cache() / re.sub(r"[^\w.]+", "-", spec)
    native, emulated = folder / str(Subdir.current()), folder / "emulated"
    with locked(folder / "lock"):
        if not LocalSettings().emulate and (_is_whole(native) or not _is_whole(emulated)):
            try:
                _install(native, [spec], str(Subdir.current()), None)
                return Installed(native)
            except SolverError as error:
                if sys.platform != "linux":
                    raise FeedmillError(f"conda-forge has no {spec} for this machine: {error}") from error
        qemu = debian(emulation.DEBIAN_PACKAGE, emulation.QEMU)
        _install(emulated, [spec, emulation.SYSROOT], emulation.PLATFORM, emulation.SYSTEM)
        return Installed(emulated, emulation.launcher(qemu, emulated))


def _is_whole(prefix: Path) -> bool:
    return (prefix / ".installed").exists()


def _install(prefix: Path, specs: list[str], platform: str, system: dict[str, str] | None) -> None:
    if _is_whole(prefix):
        return
    try:
        records = asyncio.run(_solve(specs, platform, system))
        print(f"Installing {specs[0]} for {platform} from conda-forge", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        asyncio.run(install(records, prefix, cache_dir=_cache() / "packages", show_progress=False))
    except SolverError:
        raise
    except Exception as error:  # rattler's errors have no common base
        raise FeedmillError(f"Could not install {specs[0]} from conda-forge: {error}") from error
    (prefix / ".installed").touch()


async def _solve(specs: list[str], platform: str, system: dict[str, str] | None) -> list[RepoDataRecord]:
    declared = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
        for name, version in (system or {}).items()
    ]
    return await solve(
        ["conda-forge"],
        specs,
        platforms=[Subdir(platform), Subdir("noarch")],
        virtual_packages=declared or VirtualPackage.detect(),
    )
