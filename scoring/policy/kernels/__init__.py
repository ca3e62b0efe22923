"""The compiled loop, in its own folder because a change beside any loop recompiles them all."""
