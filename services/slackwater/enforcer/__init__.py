"""Protects a node's online pods from its batch pods, through cgroups."""
