# FORWARD
from upstander.measuring.estimates import NO_GROUP as NO_GROUP
from upstander.measuring.estimates import Counts as Counts
from upstander.measuring.estimates import Grouping as Grouping
from upstander.measuring.estimates import Summary as Summary
from upstander.measuring.estimates import bands_by_class as bands_by_class
from upstander.measuring.estimates import summarise as summarise
from upstander.measuring.estimates import summarise_groups as summarise_groups
