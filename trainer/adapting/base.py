# FORWARD
from upstander.trainer.adaptation.base import Base as Base
