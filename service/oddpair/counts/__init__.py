"""Exact marginal and joint counts, kept in a store."""
