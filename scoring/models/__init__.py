"""Models, which give posts their scores and leave the deciding to the thresholds."""
