"""Every page of the console. The navigation keeps this order."""

from upstander.web.console.accounts import managing, own, signing_in
from upstander.web.console.insights import (
    forgetting,
    log,
    overview,
    policy,
    reports,
    searching,
    trying,
)
from upstander.web.console.pages import Page
from upstander.web.console.review import case, incidents, queue

PAGES: tuple[Page, ...] = (
    *queue.PAGES,
    *case.PAGES,
    *incidents.PAGES,
    *overview.PAGES,
    *reports.PAGES,
    *searching.PAGES,
    *trying.PAGES,
    *policy.PAGES,
    *managing.PAGES,
    *forgetting.PAGES,
    *log.PAGES,
    *own.PAGES,
    *signing_in.PAGES,
)
