"""A disk that fills, and a pickle that shows if it was run."""

import errno
import os
from pathlib import Path


def fill_disk(monkeypatch, room):
    """After so many files."""
    left = iter(range(room))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)
