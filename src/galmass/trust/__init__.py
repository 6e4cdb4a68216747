"""Whether a mass can be trusted: other methods, other cuts, mocks and simulated galaxies."""
