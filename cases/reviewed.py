# FORWARD
from upstander.cases.export import all_reviewed as all_reviewed
from upstander.cases.export import edit_answers as edit_answers
from upstander.cases.search import MAX_RECENT as MAX_RECENT
from upstander.cases.search import recently_reviewed as recently_reviewed
