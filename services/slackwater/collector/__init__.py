"""Reads a node's cgroups and /proc, and publishes its usage."""
