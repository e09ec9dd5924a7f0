"""Marks on disk, a file each, named by a hash of all that decided them."""

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from rewards.labellers.teacher.cases import Case, Marks, Teacher
from stepward.errors import InputError


@dataclass(frozen=True)
class Cache:
    folder: Path
    teacher: Teacher

    def get(self, case: Case) -> Marks | None:
        """None also for a file that is damaged, so that its case is asked again."""
        try:
            saved = json.loads(self._path(case).read_bytes())
            marks = Marks(saved["answer"], tuple(saved["right"]), tuple(saved["joins"]))
            return marks if marks.fits(case) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, case: Case, marks: Marks) -> None:
        partial = self.folder / f".{uuid.uuid4().hex}"  # runs that share the folder may write the same case at once
        try:
            partial.write_text(json.dumps(asdict(marks)), encoding="utf-8")
            partial.replace(self._path(case))
        except OSError as error:
            raise self._unwritable(error) from error

    def has_failed(self, case: Case) -> bool:
        return self._path(case).with_suffix(".failed").exists()

    def note_failure(self, case: Case) -> None:
        try:
            self._path(case).with_suffix(".failed").touch()
        except OSError as error:
            raise self._unwritable(error) from error

    def prepare(self) -> None:
        """Fail before the first call is paid for, if its reply could not be kept."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / ".writable").touch()
        except OSError as error:
            raise self._unwritable(error) from error

    def _path(self, case: Case) -> Path:
        request = json.dumps(self.teacher.request(case), sort_keys=True)
        return self.folder / f"{hashlib.sha256(request.encode()).hexdigest()[:32]}.json"

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"Cannot write to {self.folder}: {error.strerror}. Set teacher.cache_dir to another folder.")
