"""Folders of index, palette, colour or binary masks."""
