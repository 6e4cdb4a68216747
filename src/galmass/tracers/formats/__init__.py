"""One reader for each format of catalog file. `galmass.tracers.files` chooses among them."""
