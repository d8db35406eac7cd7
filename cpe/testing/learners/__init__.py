"""Running a learner on small problems whose means are known, to check it."""
