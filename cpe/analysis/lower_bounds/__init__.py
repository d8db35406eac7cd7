"""The fewest pulls with which any learner can identify the best decision."""
