# FORWARD
from upstander.trainer.recipe import load_recipe as load_recipe
