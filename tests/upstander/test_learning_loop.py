from harness.learning_loop import learn_from_verdicts
from harness.posts import posts_of
from tests.trainer.samples import game_chat
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.classifier import Classifier


def test_verdicts_that_name_only_insults_give_better_live_estimates_and_keep_threats(platform):
    chat = game_chat(900, "insult")
    posts = [
        {"id": str(number), "text": text, "features": {"level": number % 7}}
        for number, (text, _) in enumerate(chat)
    ]
    labels = {str(number): label for number, (_, label) in enumerate(chat)}
    rounds = [posts[start : start + 300] for start in (0, 300, 600)]
    summaries = learn_from_verdicts(platform, "starter-fast", rounds, labels, audit_rate=0.5)
    before, after = (summary["estimates"]["all"] for summary in summaries)
    assert after["recall"]["low"] > before["recall"]["high"]
    assert after["false_alarm_rate"]["high"] < before["false_alarm_rate"]["low"]

    model = Classifier(Bundle.load(platform.folder / "next"))
    assert [column.name for column in model.info.columns] == ["level"]
    texts = ["I'm going to shoot up the school", "I'm a gay Muslim woman and proud of it"]
    threat, pride = model.judge(posts_of(texts)).decisions()
    assert "threat" in threat.classes
    assert not pride.flagged
