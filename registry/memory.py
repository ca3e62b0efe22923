# FORWARD
from upstander.scoring.memory import release_freed_memory as release_freed_memory
from upstander.scoring.memory import share_one_heap as share_one_heap
