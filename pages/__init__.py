"""The app's pages: one script each, registered in `components/page_registry.py`.

`views` holds each page's own widgets, `components` the shared widgets, and `services` what renders nothing.
"""
