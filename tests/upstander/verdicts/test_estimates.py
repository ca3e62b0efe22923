import json
import time

from harness.messages import decision, traffic
from upstander.registry.redis_client import open_redis
from upstander.streamer.monitor.queries import compare_shadow
from upstander.terminal import out
from upstander.views.error_rates import shadow_table


def kinds(made):
    return made.flags, made.audits, made.verdicts


def test_each_model_is_shown_and_too_few_verdicts_are_reported(run, record):
    record(*kinds(traffic(800)))
    record(*kinds(traffic(10, model="m2", name="q")))
    assert "--unsettled" in run("estimates").stderr
    together, first, second = run("estimates", "--unsettled").stdout.split("Model m")
    assert "% to " in together
    assert "% to " in first
    assert ("%" in second.replace("95%", ""), second.count("not enough verdicts")) == (False, 5)


def test_a_shadow_is_compared_on_the_posts_that_both_models_scored(settings, record):
    both = traffic(800, shadow=lambda abusive, score: score / 2 if abusive else score)
    record(*kinds(both))
    record(*kinds(traffic(300, name="before")))
    comparison = compare_shadow(settings, "m1", "m2")
    assert (comparison.verdicts, comparison.worse) == (len(both.audits), True)
    assert compare_shadow(settings, "m1", "m3") is None
    with out.capture() as shown:
        out.print(shadow_table(comparison, "m1", "m2"))
    assert "It is lower, with 95% confidence." in shown.get()


def test_each_group_is_estimated_as_if_it_were_the_only_traffic(run, record):
    def estimates(*options):
        return json.loads(run("estimates", "--unsettled", "--json", *options).stdout)

    def send(made, *communities, language):
        for number, message in enumerate((*made.flags, *made.audits)):
            message |= {"language": language, "community": communities[number % len(communities)]}
        record(*kinds(made))

    send(traffic(600), "Kids", "kids ", language="es")
    alone = estimates()["all"]
    send(traffic(900, 0.1, name="q"), None, language="en")
    send(traffic(10, name="r"), "[b]tiny", language="en")

    communities, languages = estimates("--by", "community"), estimates("--by", "language")
    assert (list(communities), list(languages)) == (["", "kids", "[b]tiny"], ["en", "es"])
    for found in (communities["kids"], languages["es"]):
        assert found == {"counts": alone["counts"], "estimates": {"all": alone["estimates"]["all"]}}
    assert communities["[b]tiny"]["estimates"] == {"all": {}}
    shown = run("estimates", "--unsettled", "--by", "community").stdout
    assert all(part in shown for part in ("(none)", "kids", "1 of 3 have not enough verdicts"))


def test_a_thousand_communities_add_no_sum_and_no_key(settings, record):
    def stored():
        redis = open_redis(settings)
        keys = redis.keys(f"{settings.prefix}:*")
        fields = sum(redis.hlen(key) for key in keys if b":sums:" in key)
        redis.delete(*keys)
        return len(keys), fields

    at = time.time() - 86_400
    flags = [decision(str(n), at=at, community="one") for n in range(1_000)]
    record(flags)
    few = stored()
    record([one | {"community": one["id"]} for one in flags])
    assert stored() == few


def test_refused_verdicts_are_told_of(run, record):
    flags = [decision("1", id=source, source=source) for source in ("chat", "forum")]
    record(flags, verdicts=[{"post_id": "1"}, {"post_id": "2"}, {"id": "typo"}])
    refused = json.loads(run("estimates", "--json").stdout)["all"]["refused_verdicts"]
    assert refused == {"ambiguous": 1, "no_decision": 2}
    assert "Refused verdicts: 1 that could mean several posts" in run("estimates").stderr
