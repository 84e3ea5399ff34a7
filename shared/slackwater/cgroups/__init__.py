"""The adapter for a node's cgroups and /proc."""
