"""labelme: a JSON file of shapes for each image."""
