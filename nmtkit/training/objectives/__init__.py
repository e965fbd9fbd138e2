"""What a model can be trained to do, a module each."""
