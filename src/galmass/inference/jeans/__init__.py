"""The spherical Jeans fit: splines for the density and both dispersions, and no potential."""
