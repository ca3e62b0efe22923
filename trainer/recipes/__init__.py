"""Recipes: the shipped ones are the TOML files in this folder."""

from upstander.trainer.recipes.loading import SHIPPED, load_recipe
from upstander.trainer.recipes.recipe import Recipe

__all__ = ["SHIPPED", "Recipe", "load_recipe"]
