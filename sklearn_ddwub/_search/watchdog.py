"""End a worker whose fit takes too long, and leave a note of how far it had come."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .tasks import Task
from .trials import Failure

_TEST_ROWS = "reached the test rows\n"


@dataclass(frozen=True)
class Watchdog:
    """Watches tasks of one job each, through a file per task that outlives its worker."""

    folder: Path
    timeout: float | None

    def _note(self, task: Task) -> Path:
        return self.folder / f"{task.split}-{task.jobs[0].candidate}"

    @staticmethod
    @contextmanager
    def guard(watchdog: "Watchdog | None", task: Task) -> Iterator[None]:
        """Run the body under a watchdog, if there is one and its folder is on this machine."""
        if not watchdog or not watchdog.folder.is_dir():
            yield
            return
        watchdog._note(task).write_text("")
        with watchdog._note(task).open("a") as note:
            if watchdog.timeout:
                # Its timer needs no GIL, so it also ends a fit that is stuck in compiled code.
                faulthandler.dump_traceback_later(watchdog.timeout, file=note, exit=True)
            try:
                yield
            finally:
                faulthandler.cancel_dump_traceback_later()

    def note_test_rows(self, task: Task) -> None:
        """Record that whatever happens next may depend on the test rows."""
        if self.folder.is_dir():
            with self._note(task).open("a") as note:
                note.write(_TEST_ROWS)

    def autopsy(self, task: Task, *, was_alone: bool) -> Failure | None:
        """Say why a task is to blame for its worker's end; None if it may be innocent."""
        note = _TEST_ROWS
        with suppress(FileNotFoundError):
            note = self._note(task).read_text(errors="replace")
        if "Timeout (" in note:
            reason = f"TimeoutError: stopped after {self.timeout:g} seconds (`timeout`)."
        elif was_alone:
            reason = "The worker died: the candidate crashed it, exited or ran out of memory."
        else:
            return None
        return Failure(reason, before_test_rows=_TEST_ROWS not in note)
