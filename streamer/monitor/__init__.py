"""The monitor and the flooding agent, which turn the topics into error rates and incidents."""
