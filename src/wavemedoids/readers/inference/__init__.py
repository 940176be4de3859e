"""The rules that infer what a table means: from its structure first, then from its words."""
