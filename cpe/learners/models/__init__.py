"""The statistics of each kind of feedback: estimates, intervals, plans and evidence."""
