"""Live estimates before and after learning from verdicts, on CONDA's game chat."""

from benchmarks.measuring_sets import labelled_set
from benchmarks.services import fresh_platform
from benchmarks.studies.measure import print_markdown
from harness.learning_loop import learn_from_verdicts
from harness.platform import real_services
from upstander.trainer.report.tables import ResultTable

POSTS = 5000  # in each round
AUDIT_RATE = 0.1


def main() -> None:
    chat = labelled_set("conda", "report").sample(3 * POSTS, random_state=0)
    posts = [{"id": str(number), "text": text} for number, text in enumerate(chat.text)]
    labels = {str(number): ["insult"] * abusive for number, abusive in enumerate(chat.abusive)}
    rounds = [posts[start::3] for start in range(3)]
    with real_services() as addresses, fresh_platform(addresses) as platform:
        summaries = learn_from_verdicts(platform, "starter", rounds, labels, AUDIT_RATE)
    figures = ("recall", "precision", "false_alarm_rate")
    rows = [
        [
            name,
            f"{summary['counts']['verdicts']:,}",
            *(
                "{estimate:.1%} ({low:.1%} to {high:.1%})".format(
                    **summary["estimates"]["all"][figure]
                )
                for figure in figures
            ),
        ]
        for name, summary in zip(("starter", "adapted"), summaries, strict=True)
    ]
    print_markdown(ResultTable("Live estimates", ["model", "verdicts", *figures], rows))


if __name__ == "__main__":
    main()
