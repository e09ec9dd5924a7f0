"""Ratings on disk, a file each, named by a hash of all that decided them."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from rewards.labellers.teacher.ratings import Ratings, RatingTask, Teacher
from stepward.errors import InputError


@dataclass(frozen=True)
class RatingCache:
    folder: Path
    teacher: Teacher

    def get(self, task: RatingTask) -> Ratings | None:
        """None also for a file that is damaged, so that its task is asked again."""
        try:
            saved = json.loads(self._path(task).read_bytes())
            ratings = Ratings(saved["answer"], tuple(saved["right"]), tuple(saved["joins"]))
            return ratings if ratings.fits(task) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, task: RatingTask, ratings: Ratings) -> None:
        partial = self.folder / f".{uuid.uuid4().hex}"  # runs that share the folder may write the same task at once
        with self._writing():
            partial.write_text(json.dumps(asdict(ratings)), encoding="utf-8")
            partial.replace(self._path(task))

    def has_failed(self, task: RatingTask) -> bool:
        return self._path(task).with_suffix(".failed").exists()

    def note_failure(self, task: RatingTask) -> None:
        with self._writing():
            self._path(task).with_suffix(".failed").touch()

    def prepare(self) -> None:
        """Fail before the first call is paid for, if its reply could not be kept."""
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / ".writable").touch()

    def _path(self, task: RatingTask) -> Path:
        request = json.dumps(self.teacher.request(task), sort_keys=True)
        return self.folder / f"{hashlib.sha256(request.encode()).hexdigest()[:32]}.json"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "Set teacher.cache_dir to another folder."
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}. {advice}") from error
