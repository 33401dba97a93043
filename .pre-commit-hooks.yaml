- id: cnncalc
  name: cnncalc lint
  description: Checks the shapes, expectations and budgets of network specs, and passes over other YAML.
  entry: cnncalc lint --only-specs
  language: python
  types_or: [yaml, json]
  require_serial: true
