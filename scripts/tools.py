"""Install what the tests need beyond Python packages, without root."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
PACKAGES = ["redis-server 8.8.*", "seaweedfs 4.18.*", "docker-compose 5.*"]


async def install_servers() -> None:
    platform = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=platform)
    await rattler.install(records, TOOLS, show_progress=False)


def install_browser() -> None:
    """The tests take `chromium` from PATH, and otherwise Playwright's own."""
    if not shutil.which("chromium"):
        command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        if subprocess.run(command).returncode:
            print("No browser could be installed, so its tests will not run. Put chromium on PATH.")


if __name__ == "__main__":
    if sys.argv[1] == "servers":
        asyncio.run(install_servers())
        # rattler's threads cannot be stopped, and may crash an interpreter that shuts down round
        # them (PyO3/pyo3-async-runtimes). The work is done, so leave without shutting down.
        os._exit(0)
    else:
        install_browser()
