# FORWARD
from upstander.commands.training import RECIPE_HELP as RECIPE_HELP
