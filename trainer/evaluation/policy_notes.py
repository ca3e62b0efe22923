# FORWARD
from upstander.trainer.evaluation.files import policy_notes as policy_notes
