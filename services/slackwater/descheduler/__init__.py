"""Moves pods off nodes that stay hot."""
