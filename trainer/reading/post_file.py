# FORWARD
from upstander.trainer.reader.post_file import PostFile as PostFile
