"""Makes the package `tests/support` importable from the benchmarks."""

from pathlib import Path

__path__ = [str(Path(__file__).parent.parent / "tests" / "support")]
