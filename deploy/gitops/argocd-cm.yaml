# Teaches Argo CD an F5EPP's health:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/gitops/argocd-cm.yaml
data:
  resource.customizations.health.inference.k8s.f5.com_F5EPP: |
    local status = obj.status or {}
    local waiting = { status = "Progressing", message = "Waiting for the controller" }

    -- F5 documents no observedGeneration, so a status without one counts as current.
    local function isStale(part)
      return part.observedGeneration ~= nil and part.observedGeneration < obj.metadata.generation
    end
    if isStale(status) then return waiting end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      if isStale(condition) then return waiting end
      conditions[condition.type] = condition
    end

    for _, name in ipairs({ "Accepted", "ResolvedRefs", "Programmed" }) do
      local condition = conditions[name]
      if condition ~= nil and condition.status == "False" then
        return { status = "Degraded", message = condition.message }
      end
    end

    local available, rollout = conditions.Available, status.rollout
    if available == nil then return waiting end
    if available.reason == "PodsRefused" then
      return { status = "Degraded", message = available.message }
    end
    if rollout ~= nil then
      return { status = rollout.state == "Stalled" and "Degraded" or "Progressing", message = rollout.message }
    end
    return { status = available.status == "True" and "Healthy" or "Progressing", message = available.message }
