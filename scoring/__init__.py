"""From text to decisions: cleaning, features, the forward pass, bundles and their registry."""
