# FORWARD
from upstander.web.api.perspective.attributes import SCALES_FILE as SCALES_FILE
from upstander.web.api.perspective.attributes import Scale as Scale
from upstander.web.api.perspective.attributes import Scales as Scales
