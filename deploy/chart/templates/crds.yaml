{{- /* Templates, unlike a crds folder, are upgraded. A CRD that this release did not create is left alone. */}}
{{- range $controller := .Values.controllers }}
{{- range $crd := $.Files.Get (printf "generated/%s-crds.yaml" $controller) | fromYamlArray }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $labels := dig "metadata" "labels" dict $live }}
{{- $annotations := dig "metadata" "annotations" dict $live }}
{{- $manager := get $labels "app.kubernetes.io/managed-by" }}
{{- $release := list $manager (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") }}
{{- if or (not $live) (deepEqual $release (list $.Release.Service $.Release.Namespace $.Release.Name)) }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
metadata:
  name: {{ $crd.metadata.name }}
  labels:
    app.kubernetes.io/name: kubectl-epp
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{- toYaml $crd.spec | nindent 2 }}
{{- else if and (eq $controller "f5epp") (not $.Values.takeOver) (not (has "kubectl-epp" (list $manager (get $labels "app.kubernetes.io/name")))) }}
{{- fail "kubectl-epp did not install the F5EPP CRD, so F5's controller is probably in charge. Set takeOver=true if it is not running" }}
{{- end }}
{{- end }}
{{- end }}
