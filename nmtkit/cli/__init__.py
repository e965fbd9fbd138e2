"""The nmtkit command: a module per subcommand, each importing its heavy libraries only when run."""
