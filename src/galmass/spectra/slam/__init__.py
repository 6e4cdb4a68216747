"""SLAM (Zhang+2020): regressions from labels to flux, and the fit of each star's labels."""
