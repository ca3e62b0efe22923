from pathlib import Path

from harness.messages import monitor_messages, traffic
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.registry.loading import load_model, local_bundle
from upstander.scoring.registry.redis_client import open_redis
from upstander.scoring.registry.store import Registry
from upstander.streamer.monitor.ledger import Ledger


def test_promote_refuses_a_shadow_that_verdicts_show_to_be_worse(settings, upstander, tmp_path):
    def models(*arguments):
        where = ["--redis", settings.redis.get_secret_value(), "--prefix", settings.prefix]
        return upstander("models", *arguments, *where)

    live = load_starter("starter-fast")
    (rival := live.with_card(name="rival")).save(tmp_path)
    assert models("publish", tmp_path)[:2] == (0, f"{rival.version}\n")
    models("promote", "starter-fast", "--by", "day shift")
    assert models("promote", rival.version, "--if-none")[1] == f"{live.version} stays live.\n"
    models("shadow", rival.version)
    listed = [line.split()[:2] for line in models("list")[1].splitlines()]
    assert listed == [[rival.version, "shadow"], [live.version, "live"]]

    made = traffic(800, model=live.version, shadow=lambda abusive, score: score / (1 + abusive))
    for message in made.flags + made.audits:
        message["shadow"]["model"] = rival.version
    Ledger(open_redis(settings), settings).record(
        monitor_messages(settings, made.flags, made.audits, made.verdicts)
    )
    code, shown, reason = models("promote", rival.version)
    assert (code, "--force" in reason, "(shadow)" in shown) == (1, True, True)
    assert Registry.open(settings).live() == live.version

    assert models("promote", rival.version, "--force")[0] == 0
    state = Registry.open(settings).state()
    assert (state.live, state.shadow) == (rival.version, None)
    assert "day shift" in models("history")[1]


def test_old_and_new_kinds_of_model_are_promoted_and_rolled_back(settings, upstander):
    where = ["--redis", settings.redis.get_secret_value(), "--prefix", settings.prefix]
    released = Path(__file__).parents[1] / "formats/0.1.0/bundles/windows"
    names = [str(released), "starter-fast", "starter"]
    versions = [local_bundle(name).version for name in names]
    for name, version in zip(names, versions, strict=True):
        assert upstander("models", "promote", name, *where)[1] == f"{version} is live.\n"
        assert load_model(settings).version == version
    for version in versions[1::-1]:
        assert upstander("models", "rollback", *where)[1] == f"{version} is live.\n"
        assert load_model(settings).version == version
