# FORWARD
from upstander.text.characters import is_latin as is_latin
