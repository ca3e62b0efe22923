"""Every page of the console, and who may use it. The navigation keeps this order."""

from functools import partial

from upstander.web.console.access.accounts import Role
from upstander.web.console.access.credentials import Purpose
from upstander.web.console.access.oidc import CALLBACK
from upstander.web.console.pages import accounts, insights, policy, review, tools
from upstander.web.console.request import Page

PAGES = (
    Page("/review", review.next_post, role=Role.MODERATOR, menu="Review"),
    Page("/review", review.review_post, "POST", Role.MODERATOR),
    Page("/review/renew", review.renew_claim, "POST", Role.MODERATOR),
    Page("/review/release", review.release_claim, "POST", Role.MODERATOR),
    Page("/cases/{id}", review.show_case, role=Role.MODERATOR),
    Page("/cases/{id}", review.change_case, "POST", Role.MODERATOR),
    Page("/incidents", review.list_incidents, role=Role.MODERATOR, menu="Incidents"),
    Page("/incidents/{id}", review.show_incident, role=Role.MODERATOR),
    Page("/incidents/{id}", review.judge_incident, "POST", Role.MODERATOR),
    Page("/insights", insights.show_overview, role=Role.MODERATOR, menu="How are we doing"),
    Page("/insights/report", insights.show_report, role=Role.MODERATOR),
    Page("/insights/download", insights.download_report, role=Role.MODERATOR),
    Page("/search", tools.search_cases, menu="Search"),
    Page("/search", tools.search_cases, "POST"),
    Page("/try", tools.try_sentence, menu="Try a sentence"),
    Page("/try", tools.try_sentence, "POST"),
    Page("/policy", policy.show_policy, menu="Policy"),
    Page("/policy", policy.submit_draft, "POST"),
    Page("/policy/save", partial(policy.submit_draft, save=True), "POST"),
    Page("/policy/rollback", policy.roll_back, "POST"),
    Page("/accounts", accounts.list_accounts, menu="Accounts"),
    Page("/accounts", accounts.manage_accounts, "POST"),
    Page("/forget", tools.show_forget_form, menu="Forget a person"),
    Page("/forget", tools.show_holdings, "POST"),
    Page("/forget/confirm", tools.forget_person, "POST"),
    Page("/log", tools.show_log, menu="Log"),
    Page("/account", accounts.show_profile, role=Role.MODERATOR),
    Page("/account", accounts.change_password, "POST", Role.MODERATOR),
    Page("/", accounts.home, role=Role.STRANGER),
    Page("/sign-in", accounts.show_sign_in, role=Role.STRANGER),
    Page("/sign-in", accounts.check_password, "POST", Role.STRANGER),
    Page("/sign-in/oidc", accounts.start_single_sign_on, role=Role.STRANGER),
    Page(CALLBACK, accounts.finish_single_sign_on, role=Role.STRANGER),
    *(Page(path, partial(accounts.show_link, path), role=Role.STRANGER) for path in Purpose),
    *(Page(path, partial(accounts.use_link, path), "POST", Role.STRANGER) for path in Purpose),
    Page("/sign-out", accounts.sign_out, "POST", Role.MODERATOR),
)
