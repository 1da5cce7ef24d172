"""Lesson files: their schema, placeholders and claims."""
