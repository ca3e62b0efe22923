"""What the starter's card says. The settings were chosen on the development halves."""

from starter import corpora, meanings, teacher

THRESHOLDS = {"insult": 0.55, "threat": 0.5, "identity_attack": 0.6, "sexual_harassment": 0.5}
WINDOW = 32

CREDITS = (
    *corpora.CREDITS,
    f"{teacher.NAME} (Apache-2.0), for soft labels and scores of single words",
    f"{meanings.ENCODER} (Apache-2.0), for the meanings of single words",
    "Model-written, model-labelled templates of this project's own",
)
NOTES = (
    "English only. A post in another language is marked unreadable when most of its words are new.",
    "It reads words, pairs of words and who is addressed. It misses sarcasm, coded hate and abuse "
    "that needs the thread, and it can flag banter, quoted abuse and reclaimed slurs.",
    "Threats and sexual harassment were learnt mostly from templates, and need explicit wording.",
    "Scores are calibrated on held-out rows of which about a third are abusive. Where abuse is "
    "rarer they overstate the chance of it, so set thresholds from your own moderators' verdicts.",
    "Profanity is scored but has no threshold, so it flags nothing.",
    "The validation figures are for held-out rows of the training corpora. "
    "docs/starter-model.md has figures for sets that it never saw.",
)
