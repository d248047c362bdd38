# Teaches Flux 2.5 or later an F5EPP's health. Merge it into the Kustomization that applies your F5EPPs.
spec:
  wait: true
  healthCheckExprs:
    - apiVersion: inference.k8s.f5.com/v1alpha1
      kind: F5EPP
      # Flux takes the first of these that is true, and otherwise waits. It also waits while there is no status
      # at all, which no expression can test for, and compares status.observedGeneration by itself.
      inProgress: >-
        !has(status.conditions) ||
        status.conditions.exists(c, has(c.observedGeneration) && c.observedGeneration < metadata.generation)
      # A fault in another object is waited for: this very apply may have mended it, and the status lags.
      failed: >-
        status.conditions.exists(c, c.type == 'Accepted' && c.status == 'False') ||
        (has(status.rollout) && status.rollout.state == 'Stalled')
      current: >-
        !has(status.rollout) && status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
