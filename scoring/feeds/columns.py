# FORWARD
from upstander.scoring.feeds.parts import read_posts as read_posts
