# Enforces in every namespace but the excluded ones, whatever its label says.
# Apply it to a release that is already Ready: no new pod is admitted while no replica answers.
policy:
  mode: enforce
  lockMode: true
  defaults:
    enabled: true
