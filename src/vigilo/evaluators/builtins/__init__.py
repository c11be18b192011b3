"""The `core/` evaluators. `core/exact-match:1.0.0` is in `exact_match.py`, and a run imports only those that it uses.

To add one, write a file of its name with a subclass of `common.base.Builtin` that declares its ref.
"""
