"""Settings, their ranges, and the registries of rules and architectures. It never imports torch."""
