"""The `maritime-data` command: thin click commands over the public API."""
