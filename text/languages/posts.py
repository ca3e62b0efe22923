# FORWARD
from upstander.text.languages.identifier import languages_of as languages_of
from upstander.text.languages.identifier import main_languages as main_languages
