"""Training and models as users see them. The package's top level exports the public names."""
