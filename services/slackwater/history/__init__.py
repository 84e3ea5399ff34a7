"""Stores roll-ups and decisions, and owns retention and migrations."""
