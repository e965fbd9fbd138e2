"""From options, presets and the data to one typed configuration."""
