"""The hidden folder in which a run grows, survives interruptions, and from which it is published."""

import fcntl
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from egotsr_ros.core import ModelError, OutputError
from egotsr_ros.core.output import require_free
from egotsr_ros.data.jobs.files import whole

ANSWER, RESULT = ".answer", ".result"
_log = logging.getLogger(__name__)


class Workspace:
    """`folder` becomes the output; `scratch`, inside it, holds the finished episodes until then."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / ".parts"
        self.results: list[str] = []
        """The names in `scratch` of this run's results. Those of other settings may lie beside them."""

    def remembered(self, question: Iterable[bytes], ask: Callable[[], list[str]]) -> list[str]:
        """Return `ask()`, or what it gave an interrupted run if none of that was empty.

        `question` is all that decides the answer.
        """
        digest = hashlib.sha256(b"".join(hashlib.sha256(item).digest() for item in question))
        path = self.scratch / f"{digest.hexdigest()}{ANSWER}"
        if path.exists():
            return list(json.loads(path.read_bytes()))
        if (answer := ask()) and all(answer):
            with whole(path, self.scratch) as file:
                file.write(json.dumps(answer).encode())
        return answer

    def count_answers(self) -> int:
        return len(list(self.scratch.glob(f"*{ANSWER}")))

    def keep_only(self, names: set[str]) -> None:
        """Remove all but the named entries of `folder` and of `scratch`, and all answers and results."""
        entries = [*self.scratch.iterdir(), *self.folder.iterdir()]
        # A plan goes first, so that it never outlives the files that it counts on.
        for entry in sorted(entries, key=lambda entry: entry.suffix != ".plan"):
            if entry == self.scratch or entry.name in names or entry.suffix in (ANSWER, RESULT):
                continue
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    def discard_results(self) -> None:
        """Remove this run's results, which are not worth resuming from."""
        for name in self.results:
            (self.scratch / name).unlink(missing_ok=True)

    def holds_work(self) -> bool:
        finished = (
            path for suffix in (".labels", ANSWER, RESULT) for path in self.scratch.glob(f"*{suffix}")
        )
        return any(finished) or any(self.folder.glob("*.tar"))


@contextmanager
def workspace(out: Path) -> Iterator[Workspace]:
    """Yield the workspace of `out`, renamed to `out` on success and kept for the next run otherwise."""
    require_free(out)
    target = out.resolve()
    work = Workspace(target.with_name(f".{target.name}.partial"))
    try:
        with _locked(work.folder, out):
            try:
                if work.scratch.is_symlink():
                    work.scratch.unlink()
                work.scratch.mkdir(exist_ok=True)
                if kept := work.count_answers():
                    _log.info(
                        "resuming with a teacher's answers on %d episode(s): to ask again, delete %s",
                        kept,
                        work.folder,
                    )
                yield work
                require_free(out)
                shutil.rmtree(work.scratch)
                work.folder.replace(target)
            except BaseException:
                if not work.holds_work():
                    shutil.rmtree(work.folder, ignore_errors=True)
                raise
    except OSError as error:
        raise OutputError(f"cannot write {out}: {error.strerror or error}{_resumable(work)}") from error
    except ModelError as error:
        raise ModelError(f"{error}{_resumable(work)}") from None


def _resumable(work: Workspace) -> str:
    kept = f"; finished episodes are kept in {work.folder}, and the same command resumes"
    return kept if work.holds_work() else ""


@contextmanager
def _locked(folder: Path, out: Path) -> Iterator[None]:
    """Hold a lock that the system releases however this process ends."""
    if folder.is_symlink():
        raise OutputError(f"{folder} is a link, where the unfinished work would go: remove it")
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputError(f"another run is writing {out}: wait for it, or choose another --out") from None
        except OSError:
            pass  # Some network file systems cannot lock a folder.
        yield
    finally:
        os.close(descriptor)
