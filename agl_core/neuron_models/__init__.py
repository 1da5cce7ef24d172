"""Models of attention in biological neurons."""
