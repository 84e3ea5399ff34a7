"""The only code that knows whether a pod fits a node, and which node suits it best."""
