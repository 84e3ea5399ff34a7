"""Advertises what each node can lend, and recommends container sizes."""
