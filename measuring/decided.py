# FORWARD
from upstander.measuring.audits import DecidedBatch as DecidedBatch
from upstander.measuring.figures import any_abuse as any_abuse
