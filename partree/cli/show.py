from partree.cli.console import ModelArgument


def show(model: ModelArgument) -> None:
    """Print a model's tree."""
    from partree.export.text import text_lines
    from partree.tree.model_file import read_model

    tree, schema, _ = read_model(model)
    for line in text_lines(tree, schema):
        print(line)
