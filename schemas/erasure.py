# FORWARD
from upstander.schemas.messages import Erasure as Erasure
from upstander.schemas.messages import erasures_in as erasures_in
from upstander.schemas.messages import names_any as names_any
from upstander.schemas.messages import people_in as people_in
