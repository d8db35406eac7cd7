"""Arms that answer shared cases. docs/explanation/proof-cases.md has the proofs."""
