# FORWARD
from upstander.trainer.jobs import ProgressCallback as ProgressCallback
