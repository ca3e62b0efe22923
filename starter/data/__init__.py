"""The rows that the starter learns from: public corpora, written posts, and rewrites of both."""
