# FORWARD
from upstander.scoring.classifier import Classifier

judge_posts = Classifier.judge
