"""Models from other toolkits, and ours for them."""
