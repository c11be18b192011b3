"""Evaluators that are WebAssembly components, run in a sandbox."""
