# FORWARD
from upstander.trainer.adaptation.adapt import adapt as adapt
