"""Models, the policy and pinned examples in Redis: storing, loading and following them."""
