"""A PEP 517 build backend that puts the fempde program into the wheel. It needs only Go, so it works offline."""

import base64
import hashlib
import os
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

VERSION = "0.1.0"
METADATA = f"""Metadata-Version: 2.1
Name: fempde
Version: {VERSION}
Summary: Finite elements for the continuum equations behind particle samplers
Requires-Python: >=3.10
Requires-Dist: numpy>=1.22
"""
STEM = f"fempde-{VERSION}"
HERE = Path(__file__).resolve().parent
# A source archive holds the Go module in a folder of its own.
MODULE = HERE / "go" if (HERE / "go").is_dir() else HERE.parent


def _program() -> tuple[str, bytes]:
    if shutil.which("go") is None:
        raise RuntimeError("building fempde needs Go on the path: see https://go.dev/dl")
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "fempde.exe" if os.name == "nt" else "fempde")
        command = ["go", "build", "-trimpath", "-ldflags=-s -w", "-o", str(program), "./cmd/fempde"]
        subprocess.run(command, cwd=MODULE, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
        return program.name, program.read_bytes()


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
    name, program = _program()
    files = {f"fempde/{path.name}": path.read_bytes() for path in sorted((HERE / "src/fempde").glob("*.py"))}
    files["fempde/py.typed"] = b""
    files[f"{STEM}.data/scripts/{name}"] = program
    files[f"{STEM}.dist-info/METADATA"] = METADATA.encode()
    files[f"{STEM}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: fempde\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = ""
    for path, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(content)}\n"
    files[f"{STEM}.dist-info/RECORD"] = f"{record}{STEM}.dist-info/RECORD,,\n".encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{STEM}-{tag}.whl"), "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if content is program else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{STEM}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with (
        tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive,
        tempfile.TemporaryDirectory() as scratch,
    ):
        Path(scratch, "PKG-INFO").write_text(METADATA)
        archive.add(Path(scratch, "PKG-INFO"), f"{STEM}/PKG-INFO")
        for name in "pyproject.toml", "backend.py", "src":
            archive.add(HERE / name, f"{STEM}/{name}")
        for name in "go.mod", "go.sum", "cmd", "fem", "internal", "mesh", "pde", "problems", "solvers", "validation":
            archive.add(MODULE / name, f"{STEM}/go/{name}")
    return f"{STEM}.tar.gz"
