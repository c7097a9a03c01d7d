"""`hfi-sim check`: the regression suite for driver maintainers."""
