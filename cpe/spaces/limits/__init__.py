"""Limits on a decision's total of known prices."""
