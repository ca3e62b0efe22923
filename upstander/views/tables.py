# FORWARD
from upstander.terminal import print_notes as print_notes
from upstander.terminal import print_tables as print_tables
from upstander.terminal import progress_bar as progress_bar
