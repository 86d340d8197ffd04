"""Named models: their logs, the copies that are ready to run, and changes to them."""
