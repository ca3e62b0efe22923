# FORWARD
from upstander.text.normalising.markup import replace_discord_forms as replace_discord_forms
