# The fields of InferencePool that this project reads or that its tests write. Not for real clusters.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inferencepools.inference.networking.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, a stand-in for tests
spec:
  group: inference.networking.k8s.io
  scope: Namespaced
  names: { kind: InferencePool, plural: inferencepools, singular: inferencepool }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [selector, targetPorts]
              properties:
                selector:
                  type: object
                  required: [matchLabels]
                  properties:
                    matchLabels: { type: object, additionalProperties: { type: string } }
                targetPorts:
                  type: array
                  items: &port
                    type: object
                    required: [number]
                    properties:
                      number: { type: integer }
                endpointPickerRef:
                  type: object
                  properties:
                    name: { type: string }
                    port: *port
                    failureMode: { type: string, default: FailClose }
