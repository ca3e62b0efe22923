from harness.messages import monitor_messages, traffic
from harness.platform import Platform
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.queries import compare_shadow
from upstander.terminal import out
from upstander.views.error_rates import shadow_table


def record(settings, made):
    ledger = Ledger(open_redis(settings), settings)
    ledger.record(monitor_messages(settings, made.flags, made.audits, made.verdicts))


def test_each_model_is_shown_and_too_few_verdicts_are_reported(settings, tmp_path):
    record(settings, traffic(800))
    record(settings, traffic(10, model="m2", name="q"))
    platform = Platform(settings, tmp_path)
    assert "--unsettled" in platform.run("estimates").stderr
    together, first, second = platform.run("estimates", "--unsettled").stdout.split("Model m")
    assert "% to " in together
    assert "% to " in first
    assert ("%" in second.replace("95%", ""), second.count("not enough verdicts")) == (False, 5)


def test_a_shadow_is_compared_on_the_posts_that_both_models_scored(settings):
    both = traffic(800, shadow=lambda abusive, score: score / 2 if abusive else score)
    record(settings, both)
    record(settings, traffic(300, name="before"))
    comparison = compare_shadow(settings, "m1", "m2")
    assert (comparison.verdicts, comparison.worse) == (len(both.audits), True)
    assert compare_shadow(settings, "m1", "m3") is None
    with out.capture() as shown:
        out.print(shadow_table(comparison, "m1", "m2"))
    assert "It is lower, with 95% confidence." in shown.get()
