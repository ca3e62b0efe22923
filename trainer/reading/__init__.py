# FORWARD
from upstander.trainer.reader import OWN_FEATURES as OWN_FEATURES
from upstander.trainer.reader import Layout as Layout
from upstander.trainer.reader import PostFile as PostFile
