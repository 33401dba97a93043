- id: cnncalc
  name: cnncalc lint
  description: Checks the shapes, expectations and budgets of every model that a staged file can affect.
  entry: cnncalc lint --changed
  language: python
  types: []  # links too
  always_run: true  # a commit may only delete
  require_serial: true
