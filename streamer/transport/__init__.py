"""Consuming and producing batches through Faust and aiokafka, so that no post is lost.

Only this package touches the private parts of those two. The fault tests guard it.
"""
