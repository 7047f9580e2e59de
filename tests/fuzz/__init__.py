"""Seeds for the fuzz targets, and the runner behind `make fuzz`. See docs/testing.md."""
