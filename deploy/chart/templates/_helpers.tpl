{{- define "epp.name" -}}
kubectl-epp-controller
{{- end }}

{{- define "epp.labels" -}}
app.kubernetes.io/name: kubectl-epp
app.kubernetes.io/managed-by: {{ .Release.Service }}
kubectl-epp/installation: {{ quote .Release.Namespace }}
{{- end }}

{{/* "true" or "false" if either spelling was set, and otherwise empty. */}}
{{- define "epp.skipVerify" -}}
{{- $skip := .Values.endpointPicker.skipVerify }}
{{- $verify := .Values.endpointPicker.enableSecureVerify }}
{{- if kindIs "bool" $skip }}
  {{- if eq (toString $skip) (toString $verify) }}
    {{- fail (printf "endpointPicker.skipVerify=%t contradicts endpointPicker.enableSecureVerify=%t; set only one" $skip $verify) }}
  {{- end }}
  {{- $skip }}
{{- else if kindIs "bool" $verify }}
  {{- not $verify }}
{{- end }}
{{- end }}

{{/* A role and its binding to the controller. With no namespace, they are the cluster's. */}}
{{- define "epp.grant" }}
{{- $role := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := merge (dict "labels" (include "epp.labels" .root | fromYaml)) (pick . "name" "namespace") }}
{{- if .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "epp.name" . }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
{{- end }}
