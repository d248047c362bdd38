# Teaches Argo CD an F5EPP's health:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/gitops/argocd-cm.yaml
data:
  resource.customizations.health.inference.k8s.f5.com_F5EPP: |
    local status = obj.status
    if status == nil or status.conditions == nil or (status.observedGeneration or 0) < obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for the controller" }
    end
    for _, condition in ipairs(status.conditions) do
      if condition.status ~= "True" then
        local isStarting = condition.reason == "NoReadyPods"
        return { status = isStarting and "Progressing" or "Degraded", message = condition.message }
      end
    end
    if status.rollout ~= nil then
      local isStalled = status.rollout.state == "Stalled"
      return { status = isStalled and "Degraded" or "Progressing", message = status.rollout.message }
    end
    return { status = "Healthy", message = "The picker is ready" }
