"""Real values that follow levels, trends and seasons, and their contest with the HMMs."""
