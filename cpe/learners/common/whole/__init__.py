"""What the learners of whole decisions share: their records, and the design of a round."""
