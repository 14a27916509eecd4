"""Builds the fempde program into the wheel, and puts its Go source into the source archive."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = ["go.mod", "go.sum", "cmd", "fem", "internal", "mesh", "pde", "problems", "solvers", "validation"]


class GoBuild(BuildHookInterface[BuilderConfig]):
    scratch: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        module = root / "go" if (root / "go").is_dir() else root.parent
        if self.target_name == "sdist":
            build_data["force_include"].update({str(module / name): f"go/{name}" for name in SOURCE})
            return
        if shutil.which("go") is None:
            raise RuntimeError("building fempde needs Go on the path: see https://go.dev/dl")
        self.scratch = tempfile.TemporaryDirectory()
        program = Path(self.scratch.name, "fempde.exe" if os.name == "nt" else "fempde")
        command = ["go", "build", "-trimpath", "-ldflags=-s -w", "-o", str(program), "./cmd/fempde"]
        subprocess.run(command, cwd=module, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
        build_data["shared_scripts"] = {str(program): program.name}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.scratch is not None:
            self.scratch.cleanup()
