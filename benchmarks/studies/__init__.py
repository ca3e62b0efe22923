"""The five published methods on public corpora, beside their studies' own figures."""
