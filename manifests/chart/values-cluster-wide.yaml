# Enforces in every namespace but the excluded ones, whatever its label says.
policy:
  mode: enforce
  lockMode: true
  defaults:
    enabled: true
