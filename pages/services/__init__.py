"""Access control, quotas, caches and threads. These modules render nothing."""
