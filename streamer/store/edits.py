# FORWARD
from upstander.streamer.store.lookups import check_edits as check_edits
