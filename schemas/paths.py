# FORWARD
from upstander.schemas.feed import ValuePath as ValuePath
from upstander.schemas.feed import check_path as check_path
from upstander.schemas.feed import is_plain as is_plain
from upstander.schemas.feed import steps_of as steps_of
