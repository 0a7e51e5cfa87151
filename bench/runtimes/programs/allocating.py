"""Parses, compiles and serializes modules of the standard library."""
import argparse, ast, collections, json, typing

total = 0
for module in (argparse, ast, collections, typing):
    with open(module.__file__) as file:
        tree = ast.parse(file.read())
    total += len(ast.unparse(tree)) + len(compile(tree, "", "exec").co_consts)
    names = [{"kind": type(node).__name__, "fields": node._fields} for node in ast.walk(tree)]
    total += len(json.loads(json.dumps(names, indent=1)))
print(total)
