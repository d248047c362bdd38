{{- $image := required "set image to one built from deploy/Dockerfile" .Values.image }}
{{- $selector := dict "app.kubernetes.io/name" "kubectl-epp" "app.kubernetes.io/component" "controller" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "epp.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "epp.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $selector | nindent 8 }}
    spec:
      serviceAccountName: {{ include "epp.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ quote $image }}
          imagePullPolicy: IfNotPresent
          command: [kubectl-epp]
          args:
            - watch
            {{- with .Values.namespaces }}
            - {{ print "--namespaces=" (join "," .) | quote }}
            {{- else }}
            - --all-namespaces
            {{- end }}
            - --leader-elect
            - --http-port=8080
            {{- if has "networkfunctionreplicaset" .Values.controllers }}
            - --controllers={{ if not (has "f5epp" .Values.controllers) }}-f5epp,{{ end }}networkfunctionreplicaset
            {{- end }}
            {{- if ne .Values.logLevel "info" }}
            - {{ print "--log-level=" .Values.logLevel | quote }}
            {{- end }}
            {{- if .Values.takeOver }}
            - --take-over
            {{- end }}
            - {{ print "--picker-image=" (.Values.picker.image | default $image) | quote }}
            {{- with .Values.picker.tlsSecret }}
            - {{ print "--picker-tls-secret=" . | quote }}
            {{- end }}
            {{- if .Values.picker.shim }}
            - --picker-shim=true
            {{- end }}
            {{- with .Values.fluentBit.image }}
            - {{ print "--fluent-bit-image=" . | quote }}
            {{- end }}
            {{- with .Values.fluentBit.tlsSecret }}
            - {{ print "--fluent-bit-tls-secret=" . | quote }}
            {{- end }}
            {{- if .Values.picker.allowPrivilegedPods }}
            - --allow-privileged-pods=true
            {{- end }}
            {{- if .Values.endpointPicker.disableTLS }}
            - --endpoint-picker-disable-tls=true
            {{- end }}
            {{- if eq (include "epp.skipVerify" .) "false" }}
            - --endpoint-picker-tls-skip-verify=false
            {{- end }}
          ports:
            - name: http-metrics
              containerPort: 8080
          readinessProbe:
            httpGet: { path: /readyz, port: http-metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http-metrics }
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
