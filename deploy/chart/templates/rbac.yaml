{{- $name := include "epp.name" . }}
{{- $qualified := printf "%s:%s" $name .Release.Namespace }}
{{- $rights := get (.Files.Get "generated/rights.yaml" | fromYaml) (sortAlpha .Values.controllers | join ",") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "epp.labels" . | nindent 4 }}
{{- $everywhere := ternary (concat $rights.cluster $rights.watched) $rights.cluster (empty .Values.namespaces) }}
{{- include "epp.grant" (dict "root" . "name" $qualified "rules" $everywhere) }}
{{- range .Values.namespaces }}
{{- include "epp.grant" (dict "root" $ "name" $qualified "namespace" . "rules" $rights.watched) }}
{{- end }}
{{- include "epp.grant" (dict "root" . "name" $name "namespace" .Release.Namespace "rules" $rights.election) }}
