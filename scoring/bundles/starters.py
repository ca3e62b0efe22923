# FORWARD
from upstander.scoring.bundles.bundle import CARDS as CARDS
from upstander.scoring.bundles.bundle import FOLDER as FOLDER
from upstander.scoring.bundles.bundle import load_starter as load_starter
