"""The distribution of the next symbol of a sequence, with nothing to tune."""
