"""`make lambda`: the zip for AWS Lambda, with the libraries built for Lambda's system and not for this machine."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON_VERSION, ARCHITECTURE = "3.13", "arm64"  # the template's
MACHINES = {"arm64": "aarch64", "x86_64": "x86_64"}
PLATFORMS = ("manylinux_2_28", "manylinux2014")  # Amazon Linux 2023 has glibc 2.34
MAX_UNPACKED_BYTES = 250 * 2**20
UNUSED = ("bin", "pandas/tests", "numpy/**/tests")


def install(folder: Path, python_version: str, architecture: str) -> None:
    pip = sys.executable, "-m", "pip", "--quiet"
    platforms = [f"--platform={platform}_{MACHINES[architecture]}" for platform in PLATFORMS]
    target = [f"--target={folder}", f"--python-version={python_version}", "--only-binary=:all:"]
    target += ["--no-compile", "--no-warn-conflicts"]  # what this environment holds is of no concern to the zip
    with tempfile.TemporaryDirectory() as wheels:
        subprocess.run([*pip, "wheel", "--no-deps", f"--wheel-dir={wheels}", ROOT], check=True)
        # tzdata, so that `timezone` does not depend on what Lambda's system has.
        subprocess.run([*pip, "install", *platforms, *target, *Path(wheels).glob("*.whl"), "tzdata"], check=True)


def trim(folder: Path) -> None:
    """Without the libraries' tests and the models of services that ddbdiag never names, the zip is under 50 MB."""
    source = "".join(path.read_text(encoding="utf-8") for path in (folder / "ddbdiag").rglob("*.py"))
    models = [path for path in (folder / "botocore/data").iterdir() if path.is_dir()]
    unused = [path for path in models if f'"{path.name}"' not in source]
    for path in [*unused, *(path for pattern in UNUSED for path in folder.glob(pattern))]:
        shutil.rmtree(path)


def compile_bytecode(folder: Path, python_version: str) -> bool:
    """Lambda cannot write beside the code, so every cold start would compile it again. False without that Python."""
    is_own = python_version == "{}.{}".format(*sys.version_info)
    python = sys.executable if is_own else shutil.which(f"python{python_version}")
    # A zip rounds the times of its files, by which Python would otherwise check the bytecode.
    options = "-q", "-j0", "--invalidation-mode=unchecked-hash", f"-s{folder}", "-p/var/task"
    return bool(python) and not subprocess.run([python, "-m", "compileall", *options, folder]).returncode


def pack(folder: Path, archive: Path) -> int:
    """Returns the unpacked size. Lambda runs the code as another user, so all may read every file."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    if (size := sum(path.stat().st_size for path in files)) > MAX_UNPACKED_BYTES:
        sys.exit(f"The package takes {size / 2**20:.0f} MB unpacked, and Lambda allows 250 MB.")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive, "w") as packed:
        for path in files:
            entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            entry.external_attr = 0o100644 << 16
            packed.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python-version", default=PYTHON_VERSION)
    parser.add_argument("--architecture", default=ARCHITECTURE, choices=MACHINES)
    parser.add_argument("--out", type=Path, default=Path("dist/ddbdiag-lambda.zip"))
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        try:
            install(Path(name), asked.python_version, asked.architecture)
        except subprocess.CalledProcessError:
            sys.exit("pip could not build the package. Its reason is above.")
        trim(Path(name))
        if not compile_bytecode(Path(name), asked.python_version):
            print(f"Without python{asked.python_version} on PATH, cold starts will be slower.", file=sys.stderr)
        unpacked = pack(Path(name), asked.out)
    sizes = f"{asked.out.stat().st_size / 2**20:.0f} MB, and {unpacked / 2**20:.0f} MB unpacked"
    print(f"{asked.out} is for Python {asked.python_version} on {asked.architecture}: {sizes}.")


if __name__ == "__main__":
    main()
