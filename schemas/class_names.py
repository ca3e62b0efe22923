# FORWARD
from upstander.schemas.classes import ABUSE_WORDS as ABUSE_WORDS
from upstander.schemas.classes import class_key as class_key
from upstander.schemas.classes import class_name as class_name
from upstander.schemas.classes import classes_named as classes_named
from upstander.schemas.classes import is_harmless as is_harmless
