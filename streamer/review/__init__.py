"""The moderators' side of the stream: what waits for a verdict, and exporting what has one."""
