# FORWARD
from upstander.scoring.feeds.documents import finder as finder
from upstander.scoring.feeds.documents import follow as follow
from upstander.scoring.feeds.documents import holds_null as holds_null
