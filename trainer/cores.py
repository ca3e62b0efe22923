# FORWARD
from upstander.trainer.jobs import judge_on_all_cores as judge_on_all_cores
