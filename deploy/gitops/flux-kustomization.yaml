# Teaches Flux 2.5 or later an F5EPP's health. Merge it into the Kustomization that applies your F5EPPs.
spec:
  wait: true
  healthCheckExprs:
    - apiVersion: inference.k8s.f5.com/v1alpha1
      kind: F5EPP
      inProgress: "!has(status.observedGeneration) || status.observedGeneration < metadata.generation"
      failed: >-
        (has(status.rollout) && status.rollout.state == 'Stalled') ||
        status.conditions.exists(c, c.reason in ['InvalidSpec', 'PoolAlreadyBound', 'NameConflict', 'ConfigMapInvalid'])
      current: "!has(status.rollout) && status.conditions.all(c, c.status == 'True')"
