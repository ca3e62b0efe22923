# FORWARD
from upstander.text.normalising.markup import decode_entities as decode_entities
from upstander.text.normalising.markup import remove_tags as remove_tags
