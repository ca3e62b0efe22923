# FORWARD
from upstander.web.console.access.accounts import Role as Role
