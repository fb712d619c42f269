# A merge patch that teaches Argo CD the health of both kinds:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file config/argocd/argocd-cm.yaml
# The scripts use no library that Argo CD's sandbox leaves out.
data:
  resource.customizations.health.sidecarguard.io_SidecarRequirement: |
    local status = obj.status or {}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the sidecarguard controller to see this spec"}
    end

    local conditions = {Ready = {}, Stalled = {}, Compliant = {}, InjectorAvailable = {}}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function say(condition)
      return (condition.reason or "Pending") .. ": " .. (condition.message or "no message yet")
    end

    if conditions.Stalled.status == "True" then
      return {status = "Degraded", message = say(conditions.Stalled)}
    end
    if conditions.Ready.status ~= "True" then
      return {status = "Progressing", message = say(conditions.Ready)}
    end

    -- Findings go in the message only. Degraded would block the sync wave that mends them.
    local findings = {}
    -- Verifying waits for workloads, which a later wave may bring.
    if conditions.Ready.reason == "Verifying" then
      table.insert(findings, say(conditions.Ready))
    end
    if conditions.Compliant.status == "False" or conditions.Compliant.reason == "EvaluationFailed" or conditions.Compliant.reason == "NotCompared" then
      table.insert(findings, say(conditions.Compliant))
    end
    if (status.skippedWorkloads or 0) > 0 then
      table.insert(findings, "Workloads whose next pod the injector would skip: " .. status.skippedWorkloads .. ".")
    end
    if status.giveWayAt ~= nil then
      table.insert(findings, "A blocked workload will be let through without its sidecar at " .. status.giveWayAt .. ".")
    end
    if conditions.InjectorAvailable.status == "False" then
      table.insert(findings, say(conditions.InjectorAvailable))
    end
    if #findings == 0 then
      findings = {say(conditions.Ready)}
    end
    return {status = "Healthy", message = table.concat(findings, " ")}

  resource.customizations.health.sidecarguard.io_SidecarReport: |
    local conditions = {}
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      conditions[condition.type] = condition
    end
    if conditions.Compliant == nil then
      return {status = "Progressing", message = "Waiting for a verdict"}
    end
    local function say(condition)
      return (condition.reason or "") .. ": " .. (condition.message or "")
    end

    local message = say(conditions.Compliant)
    if conditions.Healing ~= nil then
      message = message .. " " .. say(conditions.Healing)
    end
    if conditions.NextPod ~= nil and conditions.NextPod.status == "False" then
      return {status = "Degraded", message = message .. " " .. say(conditions.NextPod)}
    end
    local health = {True = "Healthy", False = "Degraded"}
    return {status = health[conditions.Compliant.status] or "Unknown", message = message}
