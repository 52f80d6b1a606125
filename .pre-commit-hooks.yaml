- id: leaklint
  name: leaklint
  description: Find data leakage in machine-learning scripts and notebooks.
  entry: leaklint check
  language: python
  types_or: [python, jupyter]
  # One process sees every file, so a leak in a shared module is reported once. leaklint has its own workers.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
