"""Serves recommendations, node capacity and decisions over HTTP."""
