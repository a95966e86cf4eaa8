"""Names an episode's work after all that decides it, so that a resumed run reuses only what still holds."""

import hashlib
import pickle
import uuid
from functools import cache
from pathlib import Path
from types import SimpleNamespace

DEPTHS = ("*", "*/*", "*/*/*")
"""A folder that a reader names holds its files directly, or as deep as `camera/color/0.jpg`."""


class Fingerprinter:
    """Hashes a job's description, the settings, and the size and dates of the files that it names."""

    def __init__(self, *settings: object) -> None:
        self._settings = _code(), *settings
        self._stamps: dict[Path, str] = {}

    def __call__(self, job: object) -> str:
        digest = hashlib.sha256()
        stamp = self._stamp

        class Hasher(pickle.Pickler):
            def persistent_id(self, obj: object) -> str | None:
                return stamp(obj) if isinstance(obj, Path) else None

        hasher = Hasher(SimpleNamespace(write=digest.update), protocol=4)
        hasher.fast = True  # Equal values must hash alike whether or not they are one object.
        try:
            hasher.dump((self._settings, job))
        except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
            return uuid.uuid4().hex  # Nothing shows that it is unchanged, so it is never reused.
        return digest.hexdigest()[:32]

    def _stamp(self, path: Path) -> str:
        if path not in self._stamps:
            files = sorted(file for one in DEPTHS for file in path.glob(one)) if path.is_dir() else [path]
            stats = [(str(file.relative_to(path)), file.stat()) for file in files if file.is_file()]
            # A copy can keep another file's date of writing, but not that of its last change.
            facts = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
            self._stamps[path] = hashlib.sha256(ascii((str(path.resolve()), facts)).encode()).hexdigest()
        return self._stamps[path]


@cache
def _code() -> str:
    """Other code may give other results, so it counts as a setting."""
    modules = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(module.read_bytes() for module in modules)).hexdigest()
