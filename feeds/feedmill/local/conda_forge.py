"""Install one conda-forge package. `programs.conda` runs this as a process of its own.

Rattler's threads outlive their work, and now and then crash a Python that is shutting down.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from rattler import GenericVirtualPackage, PackageName, Subdir, Version, VirtualPackage, install, solve
from rattler.exceptions import SolverError
from rattler.package.build_string import BuildString

from feedmill.local import emulation
from feedmill.local.programs import EMULATED, NO_BUILD


async def _install(spec: str, prefix: Path, downloads: Path) -> None:
    specs, platform, declared = [spec], Subdir.current(), []
    if prefix.name == EMULATED:
        specs, platform = [spec, emulation.SYSROOT], Subdir(emulation.PLATFORM)
        declared = [
            GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
            for name, version in emulation.SYSTEM.items()
        ]
    records = await solve(
        ["conda-forge"],
        specs,
        platforms=[platform, Subdir("noarch")],
        virtual_packages=declared or VirtualPackage.detect(),
    )
    print(f"Installing {spec} for {platform} from conda-forge", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    await install(records, prefix, cache_dir=downloads, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:  # Rattler's errors have no common base.
        print(error, flush=True)
        os._exit(NO_BUILD if isinstance(error, SolverError) else 1)
    os._exit(0)
