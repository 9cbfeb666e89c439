"""The flat tree, prediction with it, and the model file."""
