# FORWARD
from upstander.scoring.models import build_model as build_model
