"""Jobs, and the caches and stores that outlive a request."""
