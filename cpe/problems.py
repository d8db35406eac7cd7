"""The papers' examples, and seeded generators of problems."""
