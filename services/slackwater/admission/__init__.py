"""The webhook that brings batch pods to one form and routes pods to the scheduler."""
