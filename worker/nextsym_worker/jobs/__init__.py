"""Work that takes too long to do inline: its queue, its admission and its outcome."""
