"""The named datasets, and the build that runs one."""

from .building import build
from .recipe import Recipe, load_recipe, recipe_names, recipe_text

__all__ = ["Recipe", "build", "load_recipe", "recipe_names", "recipe_text"]
