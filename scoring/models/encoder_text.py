# FORWARD
from upstander.scoring.models.cascade import EncoderText as EncoderText
from upstander.scoring.models.cascade import encoder_texts as encoder_texts
