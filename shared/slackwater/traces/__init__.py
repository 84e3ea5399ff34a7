"""The adapter for trace folders."""
