"""The hierarchical mass model: quadrature nodes, likelihood, priors and samplers."""
