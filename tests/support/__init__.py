"""Mock data and reference implementations that the tests and the benchmarks share."""
