"""Where a command's results go, and its figures and texts as files."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO


def is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def write_text(text: str, file: BinaryIO) -> None:
    file.write(f"{text}\n".encode(errors="replace"))


def png(file: BinaryIO, plot: Callable[..., Any], *args: Any) -> None:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = plot(*args)
    figure.savefig(file, format="png", dpi=130)
    pyplot.close(figure)


@contextmanager
def summary_shown() -> Iterator[Callable[[str], str]]:
    """Gives a function that adds the warnings so far to a summary, prints it and returns it."""

    def show(summary: str) -> str:
        remarks = dict.fromkeys(str(warning.message) for warning in caught)
        print(text := "\n".join([summary, *remarks]), flush=True)
        return text

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield show


def finish(written: list[Path], earlier: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Remove what is left of the ``earlier`` result that was replaced, and name the new one."""
    kept = {Path(path).expanduser().resolve() for path in chain(written, inputs) if path}
    stale = [path for path in earlier if path.is_file() and path.resolve() not in kept]
    for path in stale:
        path.unlink()
    print(f"\nWrote {', '.join(map(str, written))}")
    if stale:
        print(f"Removed the earlier result's {', '.join(map(str, stale))}")
