"""From a request to its result, written once on the model contract."""
