"""The route for machines that conda-forge has no build for: the x86-64 one, under QEMU."""

from pathlib import Path

PLATFORM = "linux-64"
DEBIAN_PACKAGE = "qemu-user-static"
QEMU = "qemu-x86_64-static"
# The C library comes with the program, so the solver is told of it and not of this machine's.
SYSROOT = "sysroot_linux-64=2.28"
SYSTEM = {"__glibc": "2.28", "__linux": "5.10", "__unix": "0"}


def launcher(qemu: str, prefix: Path) -> list[str]:
    # MongoDB needs AVX, which QEMU's default processor lacks.
    return [qemu, "-cpu", "max", "-L", str(prefix / "x86_64-conda-linux-gnu/sysroot")]
