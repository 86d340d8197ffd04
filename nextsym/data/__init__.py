"""From what callers send to the streams that models learn."""
