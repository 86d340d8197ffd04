"""The HTTP service, the page and the command line."""
