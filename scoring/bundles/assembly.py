# FORWARD
from upstander.scoring.bundles.bundle import Dense as Dense
from upstander.scoring.bundles.bundle import Trees as Trees
from upstander.scoring.bundles.bundle import assemble as assemble
from upstander.scoring.bundles.bundle import blocks_of as blocks_of
