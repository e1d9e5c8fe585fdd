"""Create `.venv` with Python 3.14, tfmarkov, and the library versions pinned in `constraints.txt`.

Any Python 3 can run this script. It installs uv into `.venv-uv`; uv then locates or downloads the
interpreter named in `.python-version`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent
SCRIPTS_DIRECTORY = "Scripts" if os.name == "nt" else "bin"


def run_command(*arguments: object) -> None:
    """Run a command in the project directory, and exit with its status if it fails."""
    status = subprocess.run([str(argument) for argument in arguments], cwd=PROJECT_DIRECTORY).returncode
    if status:
        sys.exit(status)


def install_project() -> None:
    """Parse the command line, create both virtual environments, and install the project."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="also install the test and lint tools")
    requirement = ".[dev]" if parser.parse_args().dev else "."
    tools_directory = PROJECT_DIRECTORY / ".venv-uv" / SCRIPTS_DIRECTORY
    uv = tools_directory / "uv"
    constraints = ["--constraint", "constraints.txt"]

    run_command(sys.executable, "-m", "venv", tools_directory.parent)
    run_command(tools_directory / "pip", "install", "--quiet", *constraints, "uv")
    run_command(uv, "venv", "--allow-existing", ".venv")
    # Spektral is named because its environment marker in pyproject.toml excludes Apple Silicon.
    packages = ["--editable", requirement, "spektral"]
    options = ["--python", ".venv", "--compile-bytecode", "--build-constraint", "constraints.txt"]
    run_command(uv, "pip", "install", *options, *constraints, *packages)


if __name__ == "__main__":
    install_project()
