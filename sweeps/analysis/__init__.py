"""What the scores mean: intervals, comparisons, the verdict and its wording."""
