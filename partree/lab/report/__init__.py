"""From results.jsonl to one page, with its figures and tables as files."""
