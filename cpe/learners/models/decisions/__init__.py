"""Pulls of whole decisions. docs/explanation/proof-decisions.md has the proofs."""
