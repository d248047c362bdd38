# The fields of InferenceModelRewrite that this project reads or writes. Not for real clusters.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inferencemodelrewrites.inference.networking.x-k8s.io
spec:
  group: inference.networking.x-k8s.io
  scope: Namespaced
  names: { kind: InferenceModelRewrite, plural: inferencemodelrewrites }
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              required: [poolRef, rules]
              properties:
                poolRef:
                  type: object
                  required: [name]
                  properties:
                    name: { type: string }
                    group: { type: string, default: inference.networking.k8s.io }
                    kind: { type: string, default: InferencePool }
                rules:
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
