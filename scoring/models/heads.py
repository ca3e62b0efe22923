# FORWARD
from scipy.special import expit as sigmoid  # noqa: F401
