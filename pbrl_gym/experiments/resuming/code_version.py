"""The version of a module's code: a library's release, or the source of a user's own."""

import ast
import hashlib
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

# What our results may depend on, whether or not a job's arguments name it.
_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "gymnasium",
    "box2d",
    "box2d-py",
    "stable-baselines3",
    "torch",
    "strawberryfields",
    "tensorflow",
)
_OURS = "pbrl_gym"
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def installation() -> list[str]:
    """Python's version, the libraries', and our own source, which a clone changes unreleased."""
    found = [platform.python_version()]
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return found + [file_digest(path) for path in _source_files(_OURS)]


def is_library(module: str) -> bool:
    """Whether a module is Python's, ours or installed, as opposed to the user's own."""
    package = module.partition(".")[0]
    if package == "__main__":
        return False
    if package == _OURS or package in sys.stdlib_module_names:
        return True
    return any(_INSTALL_FOLDERS & set(place.parts) for place in _locations(package))


def code_version(module: str) -> list[str]:
    """What changes when the module does, or anything that a user's module imports.

    It is empty for the running script, and for a name that cannot be imported.
    """
    found: list[str] = []
    packages = [module.partition(".")[0]]
    for package in packages:  # the list grows as imports are met
        if is_library(package):
            found += _release(package)
            continue
        for path in _source_files(package):
            found.append(f"{package} {path.name} {file_digest(path)}")
            packages += sorted(_imports(path).difference(packages))
    # An installed module can be edited in place, too.
    own_file = getattr(sys.modules.get(module), "__file__", None)
    if found and own_file and is_library(module) and Path(own_file).is_file():
        found.append(file_digest(Path(own_file)))
    return found


def _locations(package: str) -> list[Path]:
    """The folders of a package or the file of a lone module, found without importing it."""
    if package == "__main__":
        return []
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):  # a module made in memory has no spec
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.has_location and spec.origin else []


def _source_files(package: str) -> list[Path]:
    files: list[Path] = []
    for place in _locations(package):
        files += sorted(place.rglob("*.py")) if place.is_dir() else [place]
    return [path for path in files if path.is_file()]


def _imports(path: Path) -> set[str]:
    """The packages that a file imports, inside its functions too."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # a compiled extension, or a file that nothing can import
        return set()
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


@cache
def _release(package: str) -> list[str]:
    if package == _OURS or package in sys.stdlib_module_names:
        return []
    try:
        releases = [metadata.distribution(package)]
    except metadata.PackageNotFoundError:
        # This reads the file list of everything installed, so it is the last resort.
        names = metadata.packages_distributions().get(package, [])
        releases = [metadata.distribution(name) for name in sorted(names)]
    if not releases:
        return [file_digest(path) for path in _source_files(package)]
    # The files' hashes tell apart two builds that carry the same version number.
    records = "".join(release.read_text("RECORD") or "" for release in releases)
    sources = sorted(line for line in records.splitlines() if ".py," in line)
    digest = hashlib.sha256("".join(sources).encode()).hexdigest()
    return [package, *(release.version for release in releases), digest]
