"""Turns what kernels and adapters reported into typed failures."""
